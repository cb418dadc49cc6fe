/* score.h - the vector loops that score nodes, a block of 64 at a time. */
#pragma once
#include "core/place/place.h"

enum { DV_BLOCK = 64 };

/* The columns of 64 nodes. */
struct dv_block {
    int32_t free[DV_DIMENSIONS][DV_BLOCK];
    float per_cpu[DV_BLOCK], per_memory[DV_BLOCK]; /* one unit, as a share of the capacity */
    int32_t lowest[DV_BLOCK], highest[DV_BLOCK];   /* priority of anything in use */
    int32_t spare[DV_DIMENSIONS][DV_BLOCK];        /* what would be free with only the highest */
};

/* What one run knows of the same nodes. */
struct dv_block_scores {
    float copies[DV_BLOCK], affinity[DV_BLOCK];
    float fit[DV_BLOCK];
    float score[DV_BLOCK]; /* all but spreads; -INFINITY where no copy can go */
    float best;
    uint64_t open, penalty; /* a bit for each node */
};

struct dv_score_ask {
    int32_t amounts[DV_DIMENSIONS];
    float per_copy; /* one copy, as a share of the group */
    bool prefer_empty;
};

/* A spread's score for each value of its property, and the value of each node. */
struct dv_bonus {
    const float *of_value;
    const uint32_t *values;
};

struct dv_scorer {
    /* Fills `fit`, `score` and `best`. */
    void (*score)(const struct dv_block *block, const struct dv_score_ask *ask,
                  struct dv_block_scores *scores);
    /* Adds the bonuses of the block that starts at `row` to `score`, and gives the highest sum. */
    float (*add)(const float *score, const struct dv_bonus *bonuses, size_t count, size_t row,
                 float *sums);
};

extern const struct dv_scorer dv_portable_scorer;

/* The fastest that this processor can run. All give the same results. */
const struct dv_scorer *dv_best_scorer(void);
