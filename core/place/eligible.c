/* Which nodes an ask may use at all. A node that fails several rules is counted under the first,
 * in Nomad's order and with its words. */
#include "core/base/memory.h"
#include "core/place/operators.h"
#include "core/place/run.h"
#include "core/place/units.h"

bool dv_rule_is_distinct(const struct dv_rule *rule) {
    return dv_slice_equal(rule->operand, DV_SLICE("distinct_hosts")) ||
           dv_slice_equal(rule->operand, DV_OPERAND_DISTINCT_PROPERTY);
}

/* Returns how many nodes it removed, if anybody is counting. */
static size_t keep(struct dv_run *run, const uint64_t *set) {
    size_t removed = 0;
    for (size_t block = run->first; block < run->end; block++) {
        uint64_t failing = run->eligible[block] & ~set[block];
        removed += failing ? (size_t)__builtin_popcountll(failing) : 0;
        run->eligible[block] ^= failing;
    }
    return run->plan ? removed : 0;
}

static size_t require(struct dv_run *run, struct dv_slice left, struct dv_slice operand,
                      struct dv_slice right) {
    return keep(run, dv_filter_of(run->placer, &(struct dv_rule){left, operand, right, 0}));
}

/* Counts `nodes` under the key in `why`, and empties it. */
static void blame(struct dv_run *run, size_t nodes, struct dv_buf *why) {
    if (nodes > 0) {
        dv_metric_add(run, DV_CONSTRAINT_FILTERED, dv_buf_slice(why), nodes);
        run->plan->filtered += nodes;
    }
    why->len = 0;
}

static void require_constraints(struct dv_run *run, enum dv_scope scope, struct dv_buf *why) {
    const struct dv_rules *rules = &run->ask->constraints[scope];
    for (const struct dv_rule *rule = rules->list; rule < rules->list + rules->count; rule++) {
        size_t nodes = dv_rule_is_distinct(rule) ? 0 : keep(run, dv_filter_of(run->placer, rule));
        if (nodes > 0 && dv_slice_starts_with(rule->left, DV_SLICE("${network.")))
            dv_buf_text(why, "missing network");
        else if (nodes > 0)
            dv_buf_printf(why, "%.*s %.*s %.*s", DV_TEXT(rule->left), DV_TEXT(rule->operand),
                          DV_TEXT(rule->right));
        blame(run, nodes, why);
    }
}

static void require_network(struct dv_run *run, const struct dv_port_ask *port,
                            struct dv_buf *why) {
    if (dv_is_target(port->network)) {
        dv_buf_printf(why, "invalid host network \"%.*s\" template for port \"%.*s\"",
                      DV_TEXT(port->network), DV_TEXT(port->label));
        blame(run, require(run, port->network, DV_SLICE("is_set"), DV_SLICE("")), why);
    }
    dv_buf_printf(why, "missing host network \"%.*s\" for port \"%.*s\"", DV_TEXT(port->network),
                  DV_TEXT(port->label));
    blame(run, require(run, DV_TARGET_NETWORKS, DV_OPERAND_LISTS, port->network), why);
}

static size_t require_device(struct dv_run *run, const struct dv_unit_ask *wanted) {
    const struct dv_column *kits = dv_column_of(run->placer, DV_TARGET_DEVICES);
    uint64_t *set = dv_alloc(run->placer->block_count, sizeof *set);
    for (size_t block = run->first; block < run->end; block++) {
        for (uint64_t word = run->eligible[block]; word;) {
            size_t row = dv_take_row(&word, block);
            dv_set_put(set, row, dv_kits_suit(kits->texts[kits->of_row[row]], wanted));
        }
    }
    size_t removed = keep(run, set);
    free(set);
    return removed;
}

static size_t require_quota(struct dv_run *run, const struct dv_quota *quota) {
    uint64_t *set = dv_alloc(run->placer->block_count, sizeof *set);
    dv_quota_nodes(run, quota, set);
    size_t removed = keep(run, set);
    free(set);
    return removed;
}

static void require_rules(struct dv_run *run) {
    const struct dv_ask *ask = run->ask;
    struct dv_buf why = {0};
    require_constraints(run, DV_JOB, &why);
    for (size_t i = 0; i < ask->driver_count; i++) {
        dv_buf_text(&why, "missing drivers");
        blame(run, require(run, DV_TARGET_DRIVERS, DV_OPERAND_LISTS, ask->drivers[i]), &why);
    }
    require_constraints(run, DV_GROUP, &why);
    for (size_t i = 0; i < ask->unit_count; i++) {
        dv_buf_text(&why, "missing devices");
        blame(run, ask->units[i].is_device ? require_device(run, &ask->units[i]) : 0, &why);
    }
    for (size_t i = 0; i < ask->port_count; i++)
        require_network(run, &ask->ports[i], &why);
    for (size_t i = 0; i < ask->quota_count; i++) {
        dv_buf_printf(&why, "%.*s", DV_TEXT(ask->quotas[i].reason));
        blame(run, require_quota(run, &ask->quotas[i]), &why);
    }
    dv_buf_free(&why);
}

void dv_run_narrow(struct dv_run *run) {
    const struct dv_ask *ask = run->ask;
    if (!dv_slice_equal(ask->pool, DV_SLICE("all")))
        require(run, DV_TARGET_POOL, DV_SLICE("="), ask->pool);
    uint64_t *set = dv_alloc(run->placer->block_count, sizeof *set);
    for (size_t i = 0; i < ask->datacenter_count; i++) {
        struct dv_rule rule = {DV_TARGET_DATACENTER, DV_OPERAND_GLOB, ask->datacenters[i], 0};
        const uint64_t *inside = dv_filter_of(run->placer, &rule);
        for (size_t block = run->first; block < run->end; block++)
            set[block] |= inside[block] & run->eligible[block];
    }
    keep(run, set);
    require_rules(run);

    if (run->plan) {
        run->plan->in_pool = run->plan->evaluated = dv_run_count(run, set);
        dv_metric_add_by(run, DV_NODES_AVAILABLE, DV_TARGET_DATACENTER, set);
        for (size_t block = run->first; block < run->end; block++)
            set[block] &= ~run->eligible[block];
        if (run->plan->filtered > 0)
            dv_metric_add_by(run, DV_CLASS_FILTERED, DV_TARGET_CLASS, set);
    }
    free(set);
}

bool dv_place_matches(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                      const struct dv_ask *ask) {
    dv_table_refresh(placer, &txn->view);
    const struct dv_row *row = dv_map_get(&placer->by_id, id);
    if (!row)
        return false;
    struct dv_run run = {.placer = placer,
                         .ask = ask,
                         .first = row->number / DV_BLOCK,
                         .end = row->number / DV_BLOCK + 1,
                         .eligible = dv_alloc(placer->block_count, sizeof *run.eligible)};
    dv_set_put(run.eligible, row->number, true);
    dv_run_narrow(&run);
    bool matches = dv_set_has(run.eligible, row->number);
    free(run.eligible);
    return matches;
}

const struct dv_plan *dv_place_suited(struct dv_placer *placer, struct dv_txn *txn,
                                      const struct dv_ask *ask) {
    dv_table_refresh(placer, &txn->view);
    struct dv_run run = {.placer = placer,
                         .ask = ask,
                         .end = placer->block_count,
                         .eligible = dv_alloc(placer->block_count, sizeof *run.eligible)};
    for (size_t row = 0; row < run.end * DV_BLOCK; row++)
        dv_set_put(run.eligible, row, placer->rows[row] != NULL);
    dv_run_narrow(&run);
    struct dv_plan *plan = &placer->plan;
    dv_plan_clear(plan);
    plan->placements = dv_alloc(dv_run_count(&run, run.eligible), sizeof *plan->placements);
    for (size_t block = 0; block < run.end; block++) {
        for (uint64_t word = run.eligible[block]; word;)
            plan->placements[plan->count++].node = placer->rows[dv_take_row(&word, block)]->id;
    }
    free(run.eligible);
    return plan;
}
