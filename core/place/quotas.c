/* Quotas: lists of nodes, each with the most copies that it may take. They carry what only the
 * caller knows, such as where a volume is, and cost time only for the nodes that they list. */
#include "core/base/memory.h"
#include "core/place/run.h"

void dv_quota_nodes(const struct dv_run *run, const struct dv_quota *quota, uint64_t *set) {
    for (size_t block = run->first; block < run->end; block++)
        set[block] = quota->others ? UINT64_MAX : 0;
    for (size_t i = 0; i < quota->nodes.count; i++) {
        const struct dv_row *row = dv_map_get(&run->placer->by_id, quota->nodes.list[i].name);
        if (row)
            dv_set_put(set, row->number, quota->nodes.list[i].number > 0);
    }
}

/* NULL if the run is too short to use up any node's share. */
static uint32_t *copies_left(const struct dv_run *run, const struct dv_tallies *nodes) {
    uint32_t *left = NULL;
    for (const struct dv_tally *node = nodes->list; node < nodes->list + nodes->count; node++) {
        bool binds = node->number < (int64_t)run->ask->count;
        const struct dv_row *row = binds ? dv_map_get(&run->placer->by_id, node->name) : NULL;
        if (row && !left)
            left = dv_alloc(run->placer->block_count * DV_BLOCK, sizeof *left);
        if (row)
            left[row->number] = (uint32_t)node->number + 1;
    }
    return left;
}

void dv_quotas_begin(struct dv_run *run) {
    const struct dv_ask *ask = run->ask;
    if (ask->quota_count > 0)
        run->quota_left = (uint32_t **)dv_alloc(ask->quota_count, sizeof *run->quota_left);
    for (size_t i = 0; i < ask->quota_count; i++)
        run->quota_left[i] = copies_left(run, &ask->quotas[i].nodes);
}

bool dv_quotas_allow(const struct dv_run *run, size_t row, struct dv_buf *why) {
    for (size_t i = 0; i < run->ask->quota_count; i++) {
        if (run->quota_left[i] && run->quota_left[i][row] == 1) {
            if (why)
                dv_buf_printf(why, "%.*s", DV_TEXT(run->ask->quotas[i].reason));
            return false;
        }
    }
    return true;
}

void dv_quotas_add(struct dv_run *run, size_t row) {
    for (size_t i = 0; i < run->ask->quota_count; i++) {
        if (run->quota_left[i] && run->quota_left[i][row] > 1)
            run->quota_left[i][row]--;
    }
}

void dv_quotas_end(struct dv_run *run) {
    for (size_t i = 0; i < run->ask->quota_count; i++)
        free(run->quota_left[i]);
    free((void *)run->quota_left);
}
