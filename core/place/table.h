/* table.h - the placer's cache of the store: a row for each node, held column by column.
 * A set of nodes is a bit for each row, in as many words as there are blocks. */
#pragma once
#include "core/place/account.h"
#include "core/place/score.h"

struct dv_row {
    uint32_t number;
    bool stale, profile_stale;
    struct dv_row *next_stale;
    struct dv_slice id;
};

struct dv_value {
    uint32_t number;
    struct dv_slice text;
};

/* One property of every node, made when it is first asked for. Value 0 is its absence. */
struct dv_column {
    struct dv_slice target;
    uint32_t *of_row;
    struct dv_slice *texts;
    uint32_t count;       /* of values */
    struct dv_map values; /* of dv_value, by text */
};

struct dv_placer {
    struct dv_cache cache;
    uint8_t table;
    const struct dv_scorer *scorer;
    uint64_t random;
    struct dv_view *view; /* of the write in progress */

    bool loaded, misread;
    struct dv_map by_id;
    struct dv_row **rows; /* NULL where there is none */
    struct dv_row *stale;
    size_t block_count, first_gap;
    size_t rows_added; /* since the last refresh */
    struct dv_block *blocks;
    struct dv_block_scores *scores; /* for the run in progress */
    uint64_t *ready;
    struct dv_map columns, filters;
    bool columns_swollen;

    struct dv_plan plan;
};

static inline uint64_t dv_row_bit(size_t row) {
    return UINT64_C(1) << row % DV_BLOCK;
}

static inline bool dv_set_has(const uint64_t *set, size_t row) {
    return set[row / DV_BLOCK] & dv_row_bit(row);
}

static inline void dv_set_put(uint64_t *set, size_t row, bool member) {
    set[row / DV_BLOCK] = (set[row / DV_BLOCK] & ~dv_row_bit(row)) | (member ? dv_row_bit(row) : 0);
}

/* Takes the first row out of `*word`, which is of block `block` and is not 0. */
static inline size_t dv_take_row(uint64_t *word, size_t block) {
    size_t row = block * DV_BLOCK + (size_t)__builtin_ctzll(*word);
    *word &= *word - 1;
    return row;
}

/* table.c */

/* Catches up with what `view` sees. Columns and sets last until it is next called. */
void dv_table_refresh(struct dv_placer *placer, struct dv_view *view);
/* Says that the store now has what the rows were made to show, so none need be read back. Undoing
 * the write makes them stale again. */
void dv_table_trust(struct dv_placer *placer);
/* Shows an account's usage in its row, until the next refresh reads the stored one. */
void dv_table_show(struct dv_placer *placer, size_t row, const struct dv_account *account);
void dv_plan_clear(struct dv_plan *plan);

/* filters.c */

const struct dv_column *dv_column_of(struct dv_placer *placer, struct dv_slice target);
/* 0 if no node has had that value. */
uint32_t dv_column_find(const struct dv_column *column, struct dv_slice text);
/* The set of nodes that meet a rule. Bits where there is no row mean nothing. */
const uint64_t *dv_filter_of(struct dv_placer *placer, const struct dv_rule *rule);
void dv_filters_update(struct dv_placer *placer, size_t row, const struct dv_profile *profile);
/* Forgets every column and set, or with `if_large` only once they have piled up. */
void dv_filters_drop(struct dv_placer *placer, bool if_large);
