/* A placement changes one node's score, so only its block is scored again, and a heap of blocks
 * gives the next best. A spread changes every node's, so there each copy takes a pass over the
 * blocks that could hold a winner. */
#include "core/base/memory.h"
#include "core/place/run.h"
#include "core/place/units.h"

#include <math.h>

static bool is_better(const struct dv_run *run, uint32_t a, uint32_t b) {
    float x = run->placer->scores[a].best, y = run->placer->scores[b].best;
    return x > y || (x == y && a < b);
}

static void put(struct dv_run *run, size_t at, uint32_t block) {
    run->heap[at] = block;
    run->place[block - run->first] = (uint32_t)at;
}

static void sink(struct dv_run *run, size_t at, uint32_t block) {
    for (size_t size = run->end - run->first, child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && is_better(run, run->heap[child + 1], run->heap[child]);
        if (!is_better(run, run->heap[child], block))
            break;
        put(run, at, run->heap[child]);
    }
    put(run, at, block);
}

static void score(struct dv_run *run, size_t block) {
    struct dv_placer *placer = run->placer;
    struct dv_block_scores *scores = &placer->scores[block];
    scores->best = -INFINITY;
    if (scores->open)
        placer->scorer->score(&placer->blocks[block], &run->score_ask, scores);
}

void dv_ranking_update(struct dv_run *run, size_t block) {
    score(run, block);
    size_t at = run->place[block - run->first];
    for (; at > 0 && is_better(run, (uint32_t)block, run->heap[(at - 1) / 2]); at = (at - 1) / 2)
        put(run, at, run->heap[(at - 1) / 2]);
    sink(run, at, (uint32_t)block);
}

static float weight_of(const struct dv_rules *rules) {
    float total = 0;
    for (size_t i = 0; i < rules->count; i++)
        total += fabsf((float)rules->list[i].weight);
    return total;
}

static void add_device_affinity(struct dv_run *run, const struct dv_unit_ask *wanted, float share) {
    const struct dv_column *kits = dv_column_of(run->placer, DV_TARGET_DEVICES);
    for (size_t block = run->first; block < run->end; block++) {
        for (uint64_t word = run->eligible[block]; word;) {
            size_t row = dv_take_row(&word, block);
            run->placer->scores[block].affinity[row % DV_BLOCK] +=
                share * dv_kits_affinity(kits->texts[kits->of_row[row]], wanted);
        }
    }
}

static void add_affinities(struct dv_run *run) {
    const struct dv_rules *rules = &run->ask->affinities;
    const struct dv_unit_ask *units = run->ask->units;
    float total = weight_of(rules);
    for (size_t i = 0; i < run->ask->unit_count; i++)
        total += weight_of(&units[i].affinities);
    run->has_affinities = total > 0;
    for (size_t i = 0; i < run->ask->unit_count && total > 0; i++) {
        if (units[i].affinities.count > 0)
            add_device_affinity(run, &units[i], weight_of(&units[i].affinities) / total);
    }
    for (size_t i = 0; i < rules->count && total > 0; i++) {
        const uint64_t *set = dv_filter_of(run->placer, &rules->list[i]);
        float share = (float)rules->list[i].weight / total;
        for (size_t block = run->first; block < run->end; block++) {
            for (uint64_t word = set[block] & run->eligible[block]; word;)
                run->placer->scores[block].affinity[dv_take_row(&word, 0)] += share;
        }
    }
}

static void add_bonuses(struct dv_run *run) {
    const struct dv_tallies *bonus = &run->ask->bonus;
    run->has_affinities |= bonus->count > 0;
    for (size_t i = 0; i < bonus->count; i++) {
        const struct dv_row *row = dv_map_get(&run->placer->by_id, bonus->list[i].name);
        if (row)
            run->placer->scores[row->number / DV_BLOCK].affinity[row->number % DV_BLOCK] +=
                (float)bonus->list[i].number / 1e6F;
    }
}

static void add_history(struct dv_run *run) {
    struct dv_placer *placer = run->placer;
    const struct dv_tallies *copies = &run->ask->copies[DV_GROUP], *penalty = &run->ask->penalty;
    for (size_t i = 0; i < copies->count; i++) {
        const struct dv_row *row = dv_map_get(&placer->by_id, copies->list[i].name);
        if (row)
            placer->scores[row->number / DV_BLOCK].copies[row->number % DV_BLOCK] =
                (float)copies->list[i].number;
    }
    for (size_t i = 0; i < penalty->count; i++) {
        const struct dv_row *row = dv_map_get(&placer->by_id, penalty->list[i].name);
        if (row && penalty->list[i].number)
            placer->scores[row->number / DV_BLOCK].penalty |= dv_row_bit(row->number);
    }
}

void dv_ranking_begin(struct dv_run *run) {
    const struct dv_ask *ask = run->ask;
    run->score_ask = (struct dv_score_ask){.per_copy = 1 / (float)(ask->desired ? ask->desired : 1),
                                           .prefer_empty = ask->prefer_empty};
    for (int i = 0; i < DV_DIMENSIONS; i++)
        run->score_ask.amounts[i] =
            ask->amounts[i] < INT32_MAX ? (int32_t)ask->amounts[i] : INT32_MAX;
    for (size_t block = run->first; block < run->end; block++) {
        struct dv_block_scores *scores = &run->placer->scores[block];
        memset(scores->copies, 0, sizeof scores->copies);
        memset(scores->affinity, 0, sizeof scores->affinity);
        scores->open = run->eligible[block] & ~(run->occupied ? run->occupied[block] : 0);
        scores->penalty = 0;
    }
    add_affinities(run);
    add_bonuses(run);
    add_history(run);

    size_t size = run->end - run->first;
    run->heap = dv_alloc(size, sizeof *run->heap);
    run->place = dv_alloc(size, sizeof *run->place);
    for (size_t at = size; at-- > 0;) {
        score(run, run->first + at);
        sink(run, at, (uint32_t)(run->first + at));
    }
}

static size_t row_with(const float *scores, float best, size_t block) {
    size_t lane = 0;
    while (lane < DV_BLOCK - 1 && scores[lane] != best)
        lane++;
    return block * DV_BLOCK + lane;
}

static bool best_with_spreads(const struct dv_run *run, size_t *row) {
    float best = -INFINITY, sums[DV_BLOCK];
    for (size_t block = run->first; block < run->end; block++) {
        const struct dv_block_scores *scores = &run->placer->scores[block];
        if (scores->best + run->top_bonus <= best)
            continue;
        float highest = run->placer->scorer->add(scores->score, run->bonuses,
                                                 run->ask->spread_count, block * DV_BLOCK, sums);
        if (highest > best) {
            best = highest;
            *row = row_with(sums, best, block);
        }
    }
    return best > -INFINITY;
}

bool dv_ranking_best(const struct dv_run *run, size_t *row) {
    if (run->ask->spread_count > 0 || run->first == run->end)
        return best_with_spreads(run, row);
    const struct dv_block_scores *scores = &run->placer->scores[run->heap[0]];
    *row = row_with(scores->score, scores->best, run->heap[0]);
    return scores->best > -INFINITY;
}

void dv_ranking_explain(const struct dv_run *run, size_t row, struct dv_placement *placement) {
    const struct dv_ask *ask = run->ask;
    const struct dv_block_scores *scores = &run->placer->scores[row / DV_BLOCK];
    size_t lane = row % DV_BLOCK;
    float *terms = placement->terms, copies = scores->copies[lane];
    terms[DV_TERM_FIT] = scores->fit[lane];
    terms[DV_TERM_ANTI_AFFINITY] = copies > 0 ? -(copies + 1) * run->score_ask.per_copy : 0;
    terms[DV_TERM_PENALTY] = scores->penalty & dv_row_bit(row) ? -1 : 0;
    terms[DV_TERM_AFFINITY] = scores->affinity[lane];
    terms[DV_TERM_SPREAD] = 0;
    for (size_t i = 0; i < ask->spread_count; i++)
        terms[DV_TERM_SPREAD] += run->bonuses[i].of_value[run->bonuses[i].values[row]];
    placement->score = (scores->score[lane] + terms[DV_TERM_SPREAD]) /
                       (float)(1 + run->has_affinities + (ask->spread_count > 0));
}

void dv_ranking_end(struct dv_run *run) {
    free(run->heap);
    free(run->place);
}
