/* Counting why nodes were passed over. */
#include "core/base/memory.h"
#include "core/place/run.h"

/* With up to this many values, a cached set for each beats a walk over the nodes. */
enum { FEW_VALUES = 16 };

void dv_metric_add(struct dv_run *run, enum dv_metric metric, struct dv_slice key, size_t nodes) {
    if (nodes == 0 || key.len == 0)
        return;
    struct dv_map *map = &run->plan->metrics[metric];
    struct dv_count *count = dv_map_get(map, key);
    if (!count) {
        count = dv_alloc(1, sizeof *count + key.len);
        dv_map_put(map, (struct dv_slice){memcpy(count->key, key.data, key.len), key.len}, count);
    }
    count->nodes += nodes;
}

static size_t count_both(const struct dv_run *run, const uint64_t *a, const uint64_t *b) {
    size_t count = 0;
    for (size_t block = run->first; block < run->end; block++)
        count += (size_t)__builtin_popcountll(a[block] & b[block]);
    return count;
}

size_t dv_run_count(const struct dv_run *run, const uint64_t *set) {
    return count_both(run, set, set);
}

void dv_metric_add_by(struct dv_run *run, enum dv_metric metric, struct dv_slice target,
                      const uint64_t *set) {
    const struct dv_column *column = dv_column_of(run->placer, target);
    bool few = column->count <= FEW_VALUES;
    for (uint32_t value = 1; few && value < column->count; value++)
        few = !dv_is_target(column->texts[value]); /* a rule would not take it literally */
    for (uint32_t value = 1; few && value < column->count; value++) {
        struct dv_rule rule = {target, DV_SLICE("="), column->texts[value], 0};
        dv_metric_add(run, metric, rule.right,
                      count_both(run, set, dv_filter_of(run->placer, &rule)));
    }
    if (few)
        return;
    size_t *nodes = dv_alloc(column->count, sizeof *nodes);
    for (size_t block = run->first; block < run->end; block++) {
        for (uint64_t word = set[block]; word;)
            nodes[column->of_row[dv_take_row(&word, block)]]++;
    }
    for (uint32_t value = 1; value < column->count; value++)
        dv_metric_add(run, metric, column->texts[value], nodes[value]);
    free(nodes);
}
