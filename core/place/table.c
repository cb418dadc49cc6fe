/* The store says which keys have changed, also when it undoes them, and the next run reads those
 * back. Nothing is loaded before the first run, so a follower or an idle server pays nothing. */
#include "core/place/table.h"

#include "core/base/memory.h"
#include "core/base/random.h"

enum { MOST_ROWS_UNREAD = 4096 };

struct dv_placer *dv_placer_of(struct dv_cache *cache) {
    return DV_CONTAINER(cache, struct dv_placer, cache);
}

static void *extend(void *array, size_t old, size_t count, size_t size) {
    char *bytes = dv_resize(array, count, size);
    memset(bytes + old * size, 0, (count - old) * size);
    return bytes;
}

static void grow(struct dv_placer *placer) {
    size_t old = placer->block_count, count = old + old / 4 + 1;
    placer->rows = extend(placer->rows, old * DV_BLOCK, count * DV_BLOCK, sizeof *placer->rows);
    placer->blocks = extend(placer->blocks, old, count, sizeof *placer->blocks);
    placer->scores = extend(placer->scores, old, count, sizeof *placer->scores);
    placer->ready = extend(placer->ready, old, count, sizeof *placer->ready);
    placer->block_count = count;
    dv_filters_drop(placer, false);
}

static struct dv_row *add_row(struct dv_placer *placer, struct dv_slice id) {
    size_t number = placer->first_gap;
    while (number < placer->block_count * DV_BLOCK && placer->rows[number])
        number++;
    if (number == placer->block_count * DV_BLOCK)
        grow(placer);
    placer->first_gap = number + 1;
    struct dv_row *row = placer->rows[number] = dv_alloc(1, sizeof *row + id.len);
    row->number = (uint32_t)number;
    row->id = (struct dv_slice){memcpy(row + 1, id.data, id.len), id.len};
    dv_map_put(&placer->by_id, row->id, row);
    return row;
}

static void remove_row(struct dv_placer *placer, struct dv_row *row) {
    dv_set_put(placer->ready, row->number, false);
    placer->rows[row->number] = NULL;
    if (row->number < placer->first_gap)
        placer->first_gap = row->number;
    dv_map_remove(&placer->by_id, row->id);
    free(row);
}

static void mark_stale(struct dv_placer *placer, struct dv_row *row) {
    if (row->stale)
        return;
    row->stale = true;
    row->next_stale = placer->stale;
    placer->stale = row;
}

static void unload(struct dv_cache *cache) {
    struct dv_placer *placer = dv_placer_of(cache);
    dv_filters_drop(placer, false);
    dv_map_free(&placer->by_id, free);
    free(placer->rows);
    free(placer->blocks);
    free(placer->scores);
    free(placer->ready);
    *placer = (struct dv_placer){.cache = placer->cache,
                                 .table = placer->table,
                                 .scorer = placer->scorer,
                                 .random = placer->random,
                                 .plan = placer->plan};
}

static void note_key(struct dv_placer *placer, struct dv_slice key) {
    struct dv_slice id = {key.data + 1, key.len - 1};
    bool is_profile = (uint8_t)key.data[0] == placer->table;
    struct dv_row *row = dv_map_get(&placer->by_id, id);
    if (!row && !is_profile)
        return;
    if (!row) {
        row = add_row(placer, id);
        placer->rows_added++;
    }
    row->profile_stale |= is_profile;
    mark_stale(placer, row);
}

static void on_changed(struct dv_cache *cache, struct dv_slice key) {
    struct dv_placer *placer = dv_placer_of(cache);
    /* A server that has stopped placing would keep a row for every node that ever came. */
    if (placer->rows_added > MOST_ROWS_UNREAD)
        unload(cache);
    if (placer->loaded)
        note_key(placer, key);
}

static int32_t narrowed(int64_t left) {
    return left < 0 ? -1 : left > INT32_MAX ? INT32_MAX : (int32_t)left;
}

void dv_table_show(struct dv_placer *placer, size_t row, const struct dv_account *account) {
    struct dv_block *block = &placer->blocks[row / DV_BLOCK];
    const int64_t *capacity = account->profile.capacity;
    struct dv_tier top = {0};
    for (size_t i = 0; i < account->tier_count; i++)
        top = account->tiers[i].priority >= top.priority ? account->tiers[i] : top;
    for (int i = 0; i < DV_DIMENSIONS; i++) {
        block->free[i][row % DV_BLOCK] = narrowed(capacity[i] - account->used[i]);
        block->spare[i][row % DV_BLOCK] = narrowed(capacity[i] - top.used[i]);
    }
    block->highest[row % DV_BLOCK] = top.priority;
    block->lowest[row % DV_BLOCK] = dv_account_lowest(account);
    block->per_cpu[row % DV_BLOCK] = capacity[DV_CPU] ? 1 / (float)capacity[DV_CPU] : 0;
    block->per_memory[row % DV_BLOCK] = capacity[DV_MEMORY] ? 1 / (float)capacity[DV_MEMORY] : 0;
    mark_stale(placer, placer->rows[row]);
}

static void read_row(struct dv_placer *placer, struct dv_row *row) {
    struct dv_account account;
    if (dv_account_load(&account, placer->view, placer->table, row->id)) {
        dv_table_show(placer, row->number, &account);
        dv_set_put(placer->ready, row->number, account.profile.ready);
        if (row->profile_stale)
            dv_filters_update(placer, row->number, &account.profile);
        row->stale = row->profile_stale = false;
    } else {
        remove_row(placer, row);
    }
    dv_account_free(&account);
}

void dv_table_refresh(struct dv_placer *placer, struct dv_view *view) {
    if (placer->misread)
        unload(&placer->cache);
    placer->view = view;
    dv_filters_drop(placer, true);
    struct dv_scan scan = {.prefix = {(const char *)&placer->table, 1}};
    while (!placer->loaded && dv_scan_next(view, &scan))
        note_key(placer, scan.key);
    placer->loaded = true;
    placer->rows_added = 0;
    while (placer->stale) {
        struct dv_row *row = placer->stale;
        placer->stale = row->next_stale;
        read_row(placer, row);
    }
    placer->misread = view->failure != 0;
}

void dv_table_trust(struct dv_placer *placer) {
    for (; placer->stale; placer->stale = placer->stale->next_stale)
        placer->stale->stale = false;
}

void dv_plan_clear(struct dv_plan *plan) {
    free(plan->placements);
    free(plan->ports);
    dv_buf_free(&plan->names);
    dv_buf_free(&plan->units);
    for (int i = 0; i < DV_METRICS; i++)
        dv_map_free(&plan->metrics[i], free);
    *plan = (struct dv_plan){0};
}

static void free_placer(struct dv_cache *cache) {
    unload(cache);
    dv_plan_clear(&dv_placer_of(cache)->plan);
    free(dv_placer_of(cache));
}

struct dv_cache *dv_placer_new(uint8_t first_table, bool portable) {
    struct dv_placer *placer = dv_alloc(1, sizeof *placer);
    placer->cache =
        (struct dv_cache){.changed = on_changed, .replaced = unload, .free = free_placer};
    placer->cache.tables[first_table] = placer->cache.tables[first_table + 1] = true;
    placer->table = first_table;
    placer->scorer = portable ? &dv_portable_scorer : dv_best_scorer();
    dv_random(&placer->random, sizeof placer->random);
    return &placer->cache;
}
