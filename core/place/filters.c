/* Columns of properties, and the sets of nodes that meet each rule. Both are made on first use and
 * then kept, so a job's constraints usually cost one AND for every 64 nodes. */
#include "core/base/memory.h"
#include "core/place/operators.h"
#include "core/place/table.h"

enum { MOST_COLUMNS = 128, MOST_FILTERS = 4096 };

struct filter {
    bool current;    /* every row is known */
    uint64_t *known; /* rows that have been tested since they last changed */
    uint64_t members[];
};

static uint32_t intern(struct dv_column *column, struct dv_slice text) {
    uint32_t number = text.data ? dv_column_find(column, text) : 0;
    if (number || !text.data)
        return number;
    struct dv_value *value = dv_alloc(1, sizeof *value + text.len);
    value->number = column->count++;
    value->text = (struct dv_slice){memcpy(value + 1, text.data, text.len), text.len};
    if ((value->number & (value->number - 1)) == 0)
        column->texts = dv_resize(column->texts, 2 * value->number, sizeof *column->texts);
    column->texts[value->number] = value->text;
    dv_map_put(&column->values, value->text, value);
    return value->number;
}

uint32_t dv_column_find(const struct dv_column *column, struct dv_slice text) {
    const struct dv_value *value = dv_map_get(&column->values, text);
    return value ? value->number : 0;
}

static void fill_column(struct dv_placer *placer, struct dv_column *column) {
    for (struct dv_scan scan = {.prefix = {(const char *)&placer->table, 1}};
         dv_scan_next(placer->view, &scan);) {
        struct dv_slice id = {scan.key.data + 1, scan.key.len - 1};
        const struct dv_row *row = dv_map_get(&placer->by_id, id);
        struct dv_profile profile;
        if (row && dv_profile_read(scan.value, &profile))
            column->of_row[row->number] =
                intern(column, dv_profile_resolve(&profile, column->target));
    }
    placer->misread |= placer->view->failure != 0;
}

const struct dv_column *dv_column_of(struct dv_placer *placer, struct dv_slice target) {
    struct dv_column *column = dv_map_get(&placer->columns, target);
    if (column)
        return column;
    column = dv_alloc(1, sizeof *column + target.len);
    column->target = (struct dv_slice){memcpy(column + 1, target.data, target.len), target.len};
    column->of_row = dv_alloc(placer->block_count * DV_BLOCK, sizeof *column->of_row);
    column->texts = dv_alloc(1, sizeof *column->texts);
    column->count = 1;
    fill_column(placer, column);
    dv_map_put(&placer->columns, column->target, column);
    return column;
}

static void free_column(void *value) {
    struct dv_column *column = value;
    dv_map_free(&column->values, free);
    free(column->texts);
    free(column->of_row);
    free(column);
}

static void test_unknown_rows(struct dv_placer *placer, const struct dv_rule *rule,
                              struct filter *filter) {
    enum answer { UNTESTED, FAILS, HOLDS };
    const struct dv_column *left = dv_column_of(placer, rule->left);
    const struct dv_column *right =
        dv_is_target(rule->right) ? dv_column_of(placer, rule->right) : NULL;
    struct dv_comparison comparison = {.operand = rule->operand};
    uint8_t *answers = dv_alloc(left->count, 1); /* against a literal, one test for each value */
    for (size_t block = 0; block < placer->block_count; block++) {
        for (uint64_t unknown = ~filter->known[block]; unknown;) {
            size_t row = dv_take_row(&unknown, block);
            uint32_t value = left->of_row[row];
            if (right || answers[value] == UNTESTED) {
                struct dv_slice other = right ? right->texts[right->of_row[row]] : rule->right;
                answers[value] =
                    dv_comparison_holds(&comparison, left->texts[value], other) ? HOLDS : FAILS;
            }
            dv_set_put(filter->members, row, answers[value] == HOLDS);
        }
        filter->known[block] = UINT64_MAX;
    }
    filter->current = true;
    free(answers);
    dv_comparison_free(&comparison);
}

const uint64_t *dv_filter_of(struct dv_placer *placer, const struct dv_rule *rule) {
    struct dv_buf key = {0};
    dv_put_bytes(&key, rule->left);
    dv_put_bytes(&key, rule->operand);
    dv_put_bytes(&key, rule->right);
    struct filter *filter = dv_map_get(&placer->filters, dv_buf_slice(&key));
    if (!filter) {
        size_t words = placer->block_count;
        filter = dv_alloc(1, sizeof *filter + 2 * words * sizeof(uint64_t) + key.len);
        filter->known = filter->members + words;
        const char *name = memcpy(filter->known + words, key.data, key.len);
        dv_map_put(&placer->filters, (struct dv_slice){name, key.len}, filter);
    }
    dv_buf_free(&key);
    if (!filter->current)
        test_unknown_rows(placer, rule, filter);
    return filter->members;
}

void dv_filters_update(struct dv_placer *placer, size_t row, const struct dv_profile *profile) {
    bool changed = false;
    for (size_t i = 0; i < placer->columns.capacity; i++) {
        struct dv_column *column = placer->columns.slots[i].value;
        if (!column)
            continue;
        uint32_t value = intern(column, dv_profile_resolve(profile, column->target));
        changed |= value != column->of_row[row];
        column->of_row[row] = value;
        /* Values that no node has any more are only cleared away with the column. */
        placer->columns_swollen |= column->count > 2 * placer->block_count * DV_BLOCK;
    }
    for (size_t i = 0; changed && i < placer->filters.capacity; i++) {
        struct filter *filter = placer->filters.slots[i].value;
        if (filter) {
            filter->current = false;
            dv_set_put(filter->known, row, false);
        }
    }
}

void dv_filters_drop(struct dv_placer *placer, bool if_large) {
    if (if_large && !placer->columns_swollen && placer->columns.count <= MOST_COLUMNS &&
        placer->filters.count <= MOST_FILTERS)
        return;
    dv_map_free(&placer->columns, free_column);
    dv_map_free(&placer->filters, free);
    placer->columns_swollen = false;
}
