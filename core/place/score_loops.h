/* score_loops.h - the body of a dv_scorer, compiled once for each instruction set. The includer
 * defines LANES, TARGET (an attribute) and GATHER(table, indexes), which gives `floats`. */
#include "core/place/score.h"

#include <math.h>

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

#define FLOATS(at) (*(floats *)(at))
#define INTS(at) (*(const ints *)(at))
#define ALL(value) ((floats){0} + (value))

/* How much of the fit is for evening out a node's CPU and memory. The rest is for filling it. */
#define EVENING 0.85F

TARGET static inline floats choose(ints condition, floats yes, floats no) {
    return (floats)((condition & (ints)yes) | (~condition & (ints)no));
}

TARGET static inline floats magnitude(floats value) {
    return (floats)((ints)value & INT32_MAX);
}

TARGET static inline ints lanes_of(uint64_t bits, int first) {
    static const int32_t bit_of_lane[] = {1, 2, 4, 8, 16, 32, 64, 128};
    return (INTS(bit_of_lane) & (int32_t)(bits >> first & 0xff)) != 0;
}

TARGET static inline float highest(floats values) {
    float best = values[0];
    for (int i = 1; i < LANES; i++)
        best = values[i] > best ? values[i] : best;
    return best;
}

/* From 0 to 1. The evening is how far the copy closes the gap between the node's free shares of CPU
 * and memory, for its size. An empty node never beats a like one in use, so nodes fill in turn. */
TARGET static inline floats fit_of(const struct dv_block *block, const struct dv_score_ask *ask,
                                   int i) {
    floats per_cpu = FLOATS(block->per_cpu + i), per_memory = FLOATS(block->per_memory + i);
    floats cpu = __builtin_convertvector(INTS(block->free[DV_CPU] + i), floats) * per_cpu;
    floats memory = __builtin_convertvector(INTS(block->free[DV_MEMORY] + i), floats) * per_memory;
    floats cpu_asked = (float)ask->amounts[DV_CPU] * per_cpu;
    floats memory_asked = (float)ask->amounts[DV_MEMORY] * per_memory;
    floats left = (cpu - cpu_asked + (memory - memory_asked)) * 0.5F;
    if (ask->prefer_empty)
        return left;
    /* |gap| - |gap - shift|, in a form that loses no precision when the gap is much the larger. */
    floats gap = cpu - memory, shift = cpu_asked - memory_asked, reach = magnitude(shift);
    floats closed = 2 * choose(shift < 0, -gap, gap) - reach;
    closed = choose(closed > reach, reach, choose(closed < -reach, -reach, closed));
    floats evening = closed / (cpu_asked + memory_asked + 1e-20F);
    return EVENING * 0.5F * (1 + evening) + (1 - EVENING) * (1 - left);
}

TARGET static void score_block(const struct dv_block *block, const struct dv_score_ask *ask,
                               struct dv_block_scores *scores) {
    floats best = ALL(-INFINITY);
    for (int i = 0; i < DV_BLOCK; i += LANES) {
        ints open = lanes_of(scores->open, i), failed = lanes_of(scores->penalty, i);
        for (int dimension = 0; dimension < DV_DIMENSIONS; dimension++)
            open &= INTS(block->free[dimension] + i) >= ask->amounts[dimension];
        floats fit = fit_of(block, ask, i), copies = FLOATS(scores->copies + i);
        ints crowded = copies > 0;
        floats sum = fit - choose(crowded, (copies + 1) * ask->per_copy, ALL(0)) -
                     choose(failed, ALL(1), ALL(0));
        floats mean = sum * choose(crowded & failed, ALL(1.0F / 3),
                                   choose(crowded | failed, ALL(0.5F), ALL(1)));
        floats score = choose(open, mean + FLOATS(scores->affinity + i), ALL(-INFINITY));
        FLOATS(scores->fit + i) = fit;
        FLOATS(scores->score + i) = score;
        best = choose(score > best, score, best);
    }
    scores->best = highest(best);
}

TARGET static float add_bonuses(const float *score, const struct dv_bonus *bonuses, size_t count,
                                size_t row, float *sums) {
    floats best = ALL(-INFINITY);
    for (int i = 0; i < DV_BLOCK; i += LANES) {
        floats sum = FLOATS(score + i);
        for (size_t j = 0; j < count; j++)
            sum += GATHER(bonuses[j].of_value, bonuses[j].values + row + i);
        FLOATS(sums + i) = sum;
        best = choose(sum > best, sum, best);
    }
    return highest(best);
}
