#include "core/place/score.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
#define TARGET __attribute__((target("avx2")))
#define GATHER(table, at) ((floats)_mm256_i32gather_ps(table, (__m256i)INTS(at), sizeof(float)))
#include "core/place/score_loops.h"
#endif

const struct dv_scorer *dv_best_scorer(void) {
#ifdef __x86_64__
    static const struct dv_scorer avx2 = {score_block, add_bonuses};
    if (__builtin_cpu_supports("avx2"))
        return &avx2;
#endif
    return &dv_portable_scorer;
}
