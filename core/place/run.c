/* Placing a group's copies. The vector loops see only amounts, so the best node is then put to the
 * full test, and is closed for the rest of the run if it fails: a run frees nothing. */
#include "core/place/run.h"

#include "core/base/memory.h"

#include <math.h>

struct placing {
    struct dv_run run;
    struct dv_map accounts; /* of the nodes that have been given a copy, by ID */
    struct dv_port *ports;  /* chosen for the node in hand */
    size_t capacity;        /* of the plan */
};

static struct dv_use use_of(const struct dv_ask *ask) {
    struct dv_use use = {0};
    memcpy(use.amounts, ask->amounts, sizeof use.amounts);
    return use;
}

static void free_account(void *account) {
    dv_account_free(account);
    free(account);
}

/* The node's account if a copy fits there, with `ports` chosen for it. */
static struct dv_account *try_node(struct placing *placing, size_t row, struct dv_error *why) {
    struct dv_placer *placer = placing->run.placer;
    const struct dv_ask *ask = placing->run.ask;
    struct dv_slice id = placer->rows[row]->id;
    struct dv_account *known = dv_map_get(&placing->accounts, id);
    struct dv_account *account = known ? known : dv_alloc(1, sizeof *account);
    struct dv_use use = use_of(ask);
    placer->random = placer->random * 6364136223846793005U + 1442695040888963407U;
    bool ok = (known || dv_account_load(account, placer->view, placer->table, id) ||
               dv_fail(why, "unknown node")) &&
              dv_account_choose_ports(account, ask, placer->random, placing->ports, why) &&
              dv_account_fits(account, &use, why);
    if (!known && ok)
        dv_map_put(&placing->accounts, id, account);
    else if (!known)
        free_account(account);
    return ok ? account : NULL;
}

static void record(struct placing *placing, size_t row) {
    struct dv_plan *plan = placing->run.plan;
    size_t ports = placing->run.ask->port_count;
    if (plan->count == placing->capacity) {
        placing->capacity = placing->capacity * 2 + 1;
        plan->placements = dv_resize(plan->placements, placing->capacity, sizeof *plan->placements);
        plan->ports = dv_resize(plan->ports, placing->capacity * ports + 1, sizeof *plan->ports);
    }
    memcpy(plan->ports + plan->count * ports, placing->ports, ports * sizeof *plan->ports);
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
        record(placing, row);
        struct dv_use use = use_of(run->ask);
        use.ports = placing->ports;
        use.port_count = run->ask->port_count;
        dv_account_take(account, &use);
        dv_table_show(run->placer, row, account);
        dv_diversity_add(run, row);
        scores->copies[row % DV_BLOCK]++;
    }
    if (!account || run->occupied)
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

/* What a node that has no room is short of. Its record is read only if ports could be the cause. */
static const char *shortage(struct placing *placing, size_t row, struct dv_error *why) {
    const struct dv_run *run = &placing->run;
    const struct dv_block *block = &run->placer->blocks[row / DV_BLOCK];
    bool has_static = false;
    for (size_t i = 0; i < run->ask->port_count; i++)
        has_static |= run->ask->ports[i].number != 0;
    for (int i = 0; i < DV_DIMENSIONS && !has_static; i++) {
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

const struct dv_plan *dv_place_run(struct dv_placer *placer, struct dv_txn *txn,
                                   const struct dv_ask *ask) {
    dv_table_refresh(placer, &txn->view);
    dv_plan_clear(&placer->plan);
    struct placing placing = {.run = {.placer = placer, .ask = ask, .plan = &placer->plan},
                              .ports = dv_alloc(ask->port_count, sizeof *placing.ports)};
    struct dv_run *run = &placing.run;
    start_with_ready_nodes(run);
    dv_run_narrow(run);
    dv_diversity_begin(run);
    dv_ranking_begin(run);
    place_copies(&placing);
    if (run->plan->count < ask->count)
        explain_failure(&placing);

    /* Last, since the accounts borrow from the store; and once for each node. */
    for (size_t i = 0; i < placing.accounts.capacity; i++) {
        const struct dv_map_slot *slot = &placing.accounts.slots[i];
        if (slot->value)
            dv_account_save(slot->value, txn, placer->table, slot->key);
    }
    dv_map_free(&placing.accounts, free_account);
    dv_ranking_end(run);
    dv_diversity_end(run);
    free(run->eligible);
    free(placing.ports);
    return run->plan;
}
