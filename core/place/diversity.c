/* The rules that depend on where the other copies are: distinct_hosts, distinct_property, spreads.
 */
#include "core/base/memory.h"
#include "core/place/run.h"
#include "core/place/text.h"

#include <inttypes.h>
#include <math.h>

static struct dv_census take_census(struct dv_run *run, struct dv_slice target,
                                    enum dv_scope scope) {
    struct dv_census census = {.column = dv_column_of(run->placer, target)};
    census.copies = dv_alloc(census.column->count, sizeof *census.copies);
    const struct dv_tallies *copies = &run->ask->copies[scope];
    for (size_t i = 0; i < copies->count; i++) {
        const struct dv_row *row = dv_map_get(&run->placer->by_id, copies->list[i].name);
        if (row)
            census.copies[census.column->of_row[row->number]] += copies->list[i].number;
    }
    return census;
}

static bool is_false(struct dv_slice text) {
    static const char *const spellings[] = {"false", "False", "FALSE", "f", "F", "0"};
    for (size_t i = 0; i < DV_COUNT(spellings); i++) {
        if (dv_slice_equal(text, dv_slice_of(spellings[i])))
            return true;
    }
    return false;
}

static void add_distinct_hosts(struct dv_run *run, enum dv_scope scope) {
    if (!run->occupied)
        run->occupied = dv_alloc(run->placer->block_count, sizeof *run->occupied);
    const struct dv_tallies *copies = &run->ask->copies[scope];
    for (size_t i = 0; i < copies->count; i++) {
        const struct dv_row *row = dv_map_get(&run->placer->by_id, copies->list[i].name);
        if (row && copies->list[i].number > 0)
            dv_set_put(run->occupied, row->number, true);
    }
}

static void add_distinct_property(struct dv_run *run, const struct dv_rule *rule,
                                  enum dv_scope scope) {
    long long most = 1;
    if (rule->right.len > 0 && !dv_slice_is_number(rule->right, &most))
        most = 0;
    run->limits = dv_resize(run->limits, run->limit_count + 1, sizeof *run->limits);
    run->limits[run->limit_count++] = (struct dv_limit){take_census(run, rule->left, scope), most};
}

/* Values without a target of their own each get "*", or else whatever the targets leave over. */
static float *wanted_copies(const struct dv_spread *spread, const struct dv_column *column,
                            int64_t desired) {
    const struct dv_tallies *targets = &spread->targets;
    int64_t rest = 100, wildcard = -1;
    for (size_t i = 0; i < targets->count; i++) {
        rest -= targets->list[i].number;
        if (dv_slice_equal(targets->list[i].name, DV_SLICE("*")))
            wildcard = targets->list[i].number;
    }
    float percent = (float)desired / 100, *wanted = dv_alloc(column->count, sizeof *wanted);
    for (uint32_t value = 0; value < column->count; value++)
        wanted[value] = (float)(wildcard >= 0 ? wildcard : rest) * percent;
    for (size_t i = 0; i < targets->count; i++)
        wanted[dv_column_find(column, targets->list[i].name)] =
            (float)targets->list[i].number * percent;
    return wanted;
}

static bool *offered_values(const struct dv_run *run, const struct dv_column *column) {
    bool *offered = dv_alloc(column->count, sizeof *offered);
    for (size_t block = run->first; block < run->end; block++) {
        for (uint64_t word = run->eligible[block]; word;)
            offered[column->of_row[dv_take_row(&word, block)]] = true;
    }
    return offered;
}

/* Sets the bonus of each value for the next copy, and returns the highest that a node can have. */
static float weigh(struct dv_spreading *spread) {
    const int64_t *copies = spread->census.copies;
    uint32_t count = spread->census.column->count;
    int64_t fewest = INT64_MAX;
    for (uint32_t value = 1; !spread->wanted && value < count; value++)
        fewest = spread->offered[value] && copies[value] < fewest ? copies[value] : fewest;
    float top = spread->bonus[0] = -1;
    for (uint32_t value = 1; value < count; value++) {
        float *bonus = &spread->bonus[value];
        if (!spread->offered[value])
            continue;
        if (!spread->wanted)
            *bonus = spread->weight * (float)(1 - 2 * (copies[value] - fewest));
        else if (spread->wanted[value] > 0)
            *bonus = spread->weight * (1 - (float)(copies[value] + 1) / spread->wanted[value]);
        else
            *bonus = -1;
        top = *bonus > top ? *bonus : top;
    }
    return top;
}

static void weigh_spreads(struct dv_run *run) {
    run->top_bonus = 0;
    for (size_t i = 0; i < run->ask->spread_count; i++)
        run->top_bonus += weigh(&run->spreads[i]);
}

static void begin_spreads(struct dv_run *run) {
    const struct dv_ask *ask = run->ask;
    float total = 0;
    for (size_t i = 0; i < ask->spread_count; i++)
        total += fabsf((float)ask->spreads[i].weight);
    run->spreads = dv_alloc(ask->spread_count, sizeof *run->spreads);
    run->bonuses = dv_alloc(ask->spread_count, sizeof *run->bonuses);
    for (size_t i = 0; i < ask->spread_count; i++) {
        const struct dv_spread *spread = &ask->spreads[i];
        struct dv_census census = take_census(run, spread->attribute, DV_GROUP);
        const struct dv_column *column = census.column;
        run->spreads[i] = (struct dv_spreading){
            .census = census,
            .weight = total > 0 ? (float)spread->weight / total : 1 / (float)ask->spread_count,
            .wanted = spread->targets.count ? wanted_copies(spread, column, ask->desired) : NULL,
            .offered = offered_values(run, column),
            .bonus = dv_alloc(column->count, sizeof(float)),
        };
        run->bonuses[i] = (struct dv_bonus){run->spreads[i].bonus, column->of_row};
    }
    weigh_spreads(run);
}

void dv_diversity_begin(struct dv_run *run) {
    for (int scope = 0; scope < DV_SCOPES; scope++) {
        const struct dv_rules *rules = &run->ask->constraints[scope];
        for (const struct dv_rule *rule = rules->list; rule < rules->list + rules->count; rule++) {
            if (dv_slice_equal(rule->operand, DV_OPERAND_DISTINCT_PROPERTY))
                add_distinct_property(run, rule, scope);
            else if (dv_rule_is_distinct(rule) && !is_false(rule->right))
                add_distinct_hosts(run, scope);
        }
    }
    begin_spreads(run);
    dv_quotas_begin(run);
}

bool dv_diversity_allows(const struct dv_run *run, size_t row, struct dv_buf *why) {
    if (run->occupied && dv_set_has(run->occupied, row)) {
        if (why)
            dv_buf_text(why, "distinct_hosts");
        return false;
    }
    for (size_t i = 0; i < run->limit_count; i++) {
        const struct dv_column *column = run->limits[i].census.column;
        uint32_t value = column->of_row[row];
        int64_t copies = run->limits[i].census.copies[value];
        if (value && copies < run->limits[i].most)
            continue;
        if (why && !value)
            dv_buf_printf(why, "missing property \"%.*s\"", DV_TEXT(column->target));
        else if (why)
            dv_buf_printf(why, "distinct_property: %.*s=%.*s used by %" PRId64 " allocs",
                          DV_TEXT(column->target), DV_TEXT(column->texts[value]), copies);
        return false;
    }
    return dv_quotas_allow(run, row, why);
}

static void count_copy(struct dv_census *census, size_t row) {
    census->copies[census->column->of_row[row]]++;
}

void dv_diversity_add(struct dv_run *run, size_t row) {
    if (run->occupied)
        dv_set_put(run->occupied, row, true);
    for (size_t i = 0; i < run->limit_count; i++)
        count_copy(&run->limits[i].census, row);
    for (size_t i = 0; i < run->ask->spread_count; i++)
        count_copy(&run->spreads[i].census, row);
    weigh_spreads(run);
    dv_quotas_add(run, row);
}

void dv_diversity_end(struct dv_run *run) {
    for (size_t i = 0; i < run->limit_count; i++)
        free(run->limits[i].census.copies);
    for (size_t i = 0; i < run->ask->spread_count; i++) {
        free(run->spreads[i].census.copies);
        free(run->spreads[i].wanted);
        free(run->spreads[i].offered);
        free(run->spreads[i].bonus);
    }
    dv_quotas_end(run);
    free(run->occupied);
    free(run->limits);
    free(run->spreads);
    free(run->bonuses);
}
