/* Four lanes, which the compiler maps to whatever the architecture always has. */
#define LANES 4
#define TARGET
#define GATHER(table, at)                                                                          \
    ((floats){(table)[(at)[0]], (table)[(at)[1]], (table)[(at)[2]], (table)[(at)[3]]})
#include "core/place/score_loops.h"

const struct dv_scorer dv_portable_scorer = {score_block, add_bonuses};
