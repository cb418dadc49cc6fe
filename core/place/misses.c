/* The nodes that come nearest to having room for a copy, for explaining why it has none. */
#include "core/base/memory.h"
#include "core/place/run.h"

/* What the node lacks, with each amount as a share of what is asked for. */
static double shortfall(const struct dv_miss *miss, const struct dv_ask *ask) {
    double sum = 0;
    for (int i = 0; i < DV_DIMENSIONS; i++) {
        if (ask->amounts[i] > 0 && miss->free[i] < ask->amounts[i])
            sum += (double)(ask->amounts[i] - miss->free[i]) / (double)ask->amounts[i];
    }
    return sum;
}

/* Keeps `misses` in order, and at most `most` long. Returns its new length. */
static size_t insert(struct dv_miss *misses, size_t count, size_t most, struct dv_miss miss) {
    size_t at = count;
    for (; at > 0 && miss.shortfall < misses[at - 1].shortfall; at--) {
        if (at < most)
            misses[at] = misses[at - 1];
    }
    if (at < most)
        misses[at] = miss;
    return count < most ? count + 1 : most;
}

size_t dv_place_nearest(struct dv_placer *placer, struct dv_txn *txn, const struct dv_ask *ask,
                        struct dv_miss *misses, size_t most) {
    dv_table_refresh(placer, &txn->view);
    struct dv_run run = {.placer = placer,
                         .ask = ask,
                         .end = placer->block_count,
                         .eligible = dv_alloc(placer->block_count, sizeof *run.eligible)};
    const struct dv_row *only = dv_map_get(&placer->by_id, ask->only);
    for (size_t block = 0; block < run.end && ask->only.len == 0; block++)
        run.eligible[block] = placer->ready[block];
    if (only)
        dv_set_put(run.eligible, only->number, true);
    dv_run_narrow(&run);
    size_t count = 0;
    for (size_t block = 0; block < run.end; block++) {
        for (uint64_t word = run.eligible[block]; word;) {
            size_t row = dv_take_row(&word, block);
            struct dv_miss miss = {.node = placer->rows[row]->id};
            for (int i = 0; i < DV_DIMENSIONS; i++)
                miss.free[i] = placer->blocks[block].free[i][row % DV_BLOCK];
            miss.shortfall = shortfall(&miss, ask);
            count = insert(misses, count, most, miss);
        }
    }
    free(run.eligible);
    return count;
}
