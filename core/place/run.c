/* Placing a group's copies. The vector loops see only amounts, so the best node is then put to the
 * full test, and is closed for the rest of the run if it fails: a run frees nothing. */
#include "core/place/run.h"

#include "core/base/memory.h"
#include "core/place/trial.h"

#include <math.h>

/* Once this many nodes have failed the full test, each that does has its whole block tested. */
enum { MOST_SINGLE_MISSES = 64 };

struct placing {
    struct dv_run run;
    struct dv_map accounts; /* of the nodes that have been given a copy, by ID */
    struct dv_trial trial;  /* of the node in hand */
    size_t capacity;        /* of the plan */
    size_t misses;
};

static void free_account(void *account) {
    dv_account_free(account);
    free(account);
}

/* The node's account if a copy fits there, which the trial then describes. */
static struct dv_account *try_node(struct placing *placing, size_t row, struct dv_error *why) {
    struct dv_placer *placer = placing->run.placer;
    struct dv_slice id = placer->rows[row]->id;
    struct dv_account *known = dv_map_get(&placing->accounts, id);
    struct dv_account *account = known ? known : dv_alloc(1, sizeof *account);
    bool ok = (known || dv_account_load(account, placer->view, placer->table, id) ||
               dv_fail(why, "unknown node")) &&
              dv_trial_passes(&placing->trial, account, why);
    if (!known && ok)
        dv_map_put(&placing->accounts, id, account);
    else if (!known)
        free_account(account);
    return ok ? account : NULL;
}

static void record(struct placing *placing, size_t row, const struct dv_account *account) {
    struct dv_plan *plan = placing->run.plan;
    size_t ports = placing->run.ask->port_count;
    if (plan->count == placing->capacity) {
        placing->capacity = placing->capacity * 2 + 1;
        plan->placements = dv_resize(plan->placements, placing->capacity, sizeof *plan->placements);
        plan->ports = dv_resize(plan->ports, placing->capacity * ports + 1, sizeof *plan->ports);
    }
    memcpy(plan->ports + plan->count * ports, placing->trial.ports, ports * sizeof *plan->ports);
    for (size_t i = 0; i < placing->trial.units.count; i++) {
        dv_put_bytes(&plan->units, placing->trial.units.list[i].name);
        dv_put_uint(&plan->units, (uint64_t)placing->trial.units.list[i].cpu);
    }
    dv_put_bytes(&plan->names,
                 dv_profile_resolve(&account->profile, DV_SLICE("${node.unique.name}")));
    struct dv_placement *placement = &plan->placements[plan->count++];
    placement->node = placing->run.placer->rows[row]->id;
    dv_ranking_explain(&placing->run, row, placement);
}

/* Closes the block's nodes that distinct_* rules out: one full value can take many with it. */
static void close_ruled_out(struct dv_run *run, size_t block) {
    struct dv_block_scores *scores = &run->placer->scores[block];
    for (uint64_t word = scores->open; word;) {
        size_t row = dv_take_row(&word, block);
        if (!dv_diversity_allows(run, row, NULL))
            scores->open &= ~dv_row_bit(row);
    }
}

static void close_misfits(struct placing *placing, size_t block) {
    struct dv_block_scores *scores = &placing->run.placer->scores[block];
    struct dv_error why;
    for (uint64_t word = scores->open; word;) {
        size_t row = dv_take_row(&word, block);
        if (scores->score[row % DV_BLOCK] > -INFINITY && !try_node(placing, row, &why))
            scores->open &= ~dv_row_bit(row);
    }
}

/* Places a copy on the node, or closes it. */
static void offer(struct placing *placing, size_t row) {
    struct dv_run *run = &placing->run;
    struct dv_block_scores *scores = &run->placer->scores[row / DV_BLOCK];
    struct dv_account *account = NULL;
    struct dv_error why;
    if (dv_diversity_allows(run, row, NULL))
        account = try_node(placing, row, &why);
    else
        close_ruled_out(run, row / DV_BLOCK);
    if (account) {
        record(placing, row, account);
        dv_account_take(account, &placing->trial.use);
        dv_table_show(run->placer, row, account);
        dv_diversity_add(run, row);
        scores->copies[row % DV_BLOCK]++;
    } else if (++placing->misses > MOST_SINGLE_MISSES) {
        close_misfits(placing, row / DV_BLOCK);
    }
    if (!account || run->occupied || !dv_quotas_allow(run, row, NULL))
        scores->open &= ~dv_row_bit(row);
    dv_ranking_update(run, row / DV_BLOCK);
}

static bool is_open(const struct dv_run *run, size_t row) {
    size_t block = row / DV_BLOCK;
    const struct dv_block_scores *scores = &run->placer->scores[block];
    return block >= run->first && block < run->end && scores->open &&
           scores->score[row % DV_BLOCK] > -INFINITY;
}

static void place_copies(struct placing *placing) {
    struct dv_run *run = &placing->run;
    const struct dv_row *preferred = dv_map_get(&run->placer->by_id, run->ask->preferred);
    while (run->plan->count < run->ask->count) {
        size_t row = 0;
        if (preferred && is_open(run, preferred->number))
            row = preferred->number;
        else if (!dv_ranking_best(run, &row))
            return;
        offer(placing, row);
    }
}

/* What a node that has no room is short of. Its record is read only if amounts may not be it. */
static const char *shortage(struct placing *placing, size_t row, struct dv_error *why) {
    const struct dv_run *run = &placing->run;
    const struct dv_block *block = &run->placer->blocks[row / DV_BLOCK];
    bool by_name = run->ask->unit_count > 0;
    for (size_t i = 0; i < run->ask->port_count; i++)
        by_name |= run->ask->ports[i].number != 0;
    for (int i = 0; i < DV_DIMENSIONS && !by_name; i++) {
        if (block->free[i][row % DV_BLOCK] < run->score_ask.amounts[i])
            return dv_dimension_names[i];
    }
    return try_node(placing, row, why) ? "" : why->message;
}

static void explain_failure(struct placing *placing) {
    struct dv_run *run = &placing->run;
    const struct dv_column *classes = dv_column_of(run->placer, DV_TARGET_CLASS);
    struct dv_buf rule = {0};
    struct dv_error why;
    for (size_t block = run->first; block < run->end; block++) {
        for (uint64_t word = run->eligible[block]; word; rule.len = 0) {
            size_t row = dv_take_row(&word, block);
            struct dv_slice class = classes->texts[classes->of_row[row]];
            if (dv_diversity_allows(run, row, &rule)) {
                run->plan->exhausted++;
                dv_metric_add(run, DV_CLASS_EXHAUSTED, class, 1);
                dv_metric_add(run, DV_DIMENSION_EXHAUSTED,
                              dv_slice_of(shortage(placing, row, &why)), 1);
            } else {
                run->plan->filtered++;
                dv_metric_add(run, DV_CLASS_FILTERED, class, 1);
                dv_metric_add(run, DV_CONSTRAINT_FILTERED, dv_buf_slice(&rule), 1);
            }
        }
    }
    dv_buf_free(&rule);
}

/* Whether evicting up to a priority could make room, as far as the columns show. */
static bool is_promising(const struct dv_run *run, size_t row, int most) {
    const struct dv_block *block = &run->placer->blocks[row / DV_BLOCK];
    size_t lane = row % DV_BLOCK;
    for (int i = 0; i < DV_DIMENSIONS && block->highest[lane] > most; i++) {
        if (block->spare[i][lane] < run->ask->amounts[i])
            return false;
    }
    return block->lowest[lane] <= most && dv_diversity_allows(run, row, NULL);
}

/* Narrows the run to the nodes where evicting makes room at the lowest priority, and shows them as
 * if everything up to that had gone. */
static void suppose_evictions(struct placing *placing) {
    struct dv_run *run = &placing->run;
    struct dv_placer *placer = run->placer;
    int most = run->ask->evictable;
    for (size_t block = run->first; block < run->end; block++) {
        for (uint64_t word = run->eligible[block]; word;) {
            size_t row = dv_take_row(&word, block);
            if (!is_promising(run, row, most))
                continue;
            struct dv_account *account = dv_alloc(1, sizeof *account);
            int needed =
                dv_account_load(account, placer->view, placer->table, placer->rows[row]->id)
                    ? dv_trial_clear_room(&placing->trial, account, most)
                    : -1;
            if (needed < 0) {
                free_account(account);
                continue;
            }
            if (needed < most)
                dv_map_free(&placing->accounts, free_account);
            most = needed;
            dv_map_put(&placing->accounts, placer->rows[row]->id, account);
        }
        run->eligible[block] = 0;
    }
    for (size_t i = 0; i < placing->accounts.capacity; i++) {
        const struct dv_map_slot *slot = &placing->accounts.slots[i];
        const struct dv_row *row = slot->value ? dv_map_get(&placer->by_id, slot->key) : NULL;
        if (row) {
            dv_set_put(run->eligible, row->number, true);
            dv_table_show(placer, row->number, slot->value);
        }
    }
}

static void start_with_ready_nodes(struct dv_run *run) {
    const struct dv_placer *placer = run->placer;
    run->eligible = dv_alloc(placer->block_count, sizeof *run->eligible);
    if (run->ask->only.len == 0) {
        for (; run->end < placer->block_count; run->end++)
            run->eligible[run->end] = placer->ready[run->end];
        return;
    }
    const struct dv_row *row = dv_map_get(&placer->by_id, run->ask->only);
    if (row) {
        run->first = row->number / DV_BLOCK;
        run->end = run->first + 1;
        dv_set_put(run->eligible, row->number, dv_set_has(placer->ready, row->number));
    }
}

/* Once for each node. Accounts borrow from the store, so all are encoded before any is written. */
static void save_accounts(const struct placing *placing, struct dv_txn *txn) {
    struct dv_buf all = {0}, one = {0};
    for (size_t i = 0; i < placing->accounts.capacity; i++) {
        const struct dv_map_slot *slot = &placing->accounts.slots[i];
        if (!slot->value)
            continue;
        one.len = 0;
        dv_account_write(slot->value, &one);
        dv_put_bytes(&all, slot->key);
        dv_put_bytes(&all, dv_buf_slice(&one));
    }
    struct dv_key key;
    for (struct dv_reader in = {.rest = dv_buf_slice(&all)}; in.rest.len > 0;) {
        struct dv_slice name =
            dv_node_key(&key, placing->run.placer->table + 1, dv_take_bytes(&in));
        dv_txn_put(txn, name, dv_take_bytes(&in));
    }
    dv_buf_free(&all);
    dv_buf_free(&one);
}

const struct dv_plan *dv_place_run(struct dv_placer *placer, struct dv_txn *txn,
                                   const struct dv_ask *ask) {
    dv_table_refresh(placer, &txn->view);
    dv_plan_clear(&placer->plan);
    struct placing placing = {.run = {.placer = placer, .ask = ask, .plan = &placer->plan},
                              .trial = dv_trial_new(placer, ask)};
    struct dv_run *run = &placing.run;
    start_with_ready_nodes(run);
    dv_run_narrow(run);
    dv_diversity_begin(run);
    if (ask->evictable)
        suppose_evictions(&placing);
    dv_ranking_begin(run);
    place_copies(&placing);
    if (run->plan->count < ask->count && !ask->evictable)
        explain_failure(&placing);

    if (!ask->evictable) {
        save_accounts(&placing, txn);
        if (!txn->spoiled)
            dv_table_trust(placer);
    }
    dv_map_free(&placing.accounts, free_account);
    dv_ranking_end(run);
    dv_diversity_end(run);
    free(run->eligible);
    dv_trial_free(&placing.trial);
    return run->plan;
}
