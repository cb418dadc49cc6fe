/* run.h - the state of one run, which its stages share. */
#pragma once
#include "core/place/table.h"

#define DV_OPERAND_DISTINCT_PROPERTY DV_SLICE("distinct_property")

/* How many copies are on the nodes that have each value of a property. */
struct dv_census {
    const struct dv_column *column;
    int64_t *copies;
};

/* A distinct_property constraint. */
struct dv_limit {
    struct dv_census census;
    int64_t most;
};

struct dv_spreading {
    struct dv_census census;
    float weight;  /* its share of all the spreads' */
    float *wanted; /* copies for each value; NULL for an even spread */
    bool *offered; /* whether an eligible node has each value */
    float *bonus;
};

struct dv_run {
    struct dv_placer *placer;
    const struct dv_ask *ask;
    struct dv_plan *plan; /* NULL if nobody wants metrics */
    size_t first, end;    /* the blocks that it looks at */
    uint64_t *eligible;   /* the nodes that meet every rule that depends on the node alone */

    uint64_t *occupied; /* the nodes that distinct_hosts rules out; NULL without one */
    struct dv_limit *limits;
    size_t limit_count;
    uint32_t *
        *quota_left; /* for each quota and row, one more than the copies left; 0 for no limit */

    struct dv_spreading *spreads;
    struct dv_bonus *bonuses;
    bool has_affinities; /* for nodes, or for devices */
    float top_bonus;     /* no node's bonuses add up to more */

    struct dv_score_ask score_ask;
    uint32_t *heap;  /* of blocks, the one with the best node first */
    uint32_t *place; /* of each block in the heap */
};

/* eligible.c: narrows `eligible` to the ask's pool, datacenters, constraints, drivers, networks and
 * devices. */
void dv_run_narrow(struct dv_run *run);
bool dv_rule_is_distinct(const struct dv_rule *rule);

/* metrics.c */
void dv_metric_add(struct dv_run *run, enum dv_metric metric, struct dv_slice key, size_t nodes);
/* Adds the nodes of a set under their values of a property, leaving out empty ones. */
void dv_metric_add_by(struct dv_run *run, enum dv_metric metric, struct dv_slice target,
                      const uint64_t *set);
size_t dv_run_count(const struct dv_run *run, const uint64_t *set);

/* diversity.c: distinct_hosts, distinct_property and spreads, which each placement changes. */
void dv_diversity_begin(struct dv_run *run);
/* If not, and `why` is given, it gets the metric's key. */
bool dv_diversity_allows(const struct dv_run *run, size_t row, struct dv_buf *why);
void dv_diversity_add(struct dv_run *run, size_t row);
void dv_diversity_end(struct dv_run *run);

/* quotas.c: the nodes that an ask lists, and the copies that each may still take. */
/* Makes `set` the nodes that may take a copy. */
void dv_quota_nodes(const struct dv_run *run, const struct dv_quota *quota, uint64_t *set);
void dv_quotas_begin(struct dv_run *run);
bool dv_quotas_allow(const struct dv_run *run, size_t row, struct dv_buf *why);
void dv_quotas_add(struct dv_run *run, size_t row);
void dv_quotas_end(struct dv_run *run);

/* ranking.c: scores every node, and keeps finding the best. */
void dv_ranking_begin(struct dv_run *run);
/* False if no open node has room. Among equals it takes the first row. */
bool dv_ranking_best(const struct dv_run *run, size_t *row);
/* Call it after a change to the block's columns, copies or open nodes. */
void dv_ranking_update(struct dv_run *run, size_t block);
void dv_ranking_explain(const struct dv_run *run, size_t row, struct dv_placement *placement);
void dv_ranking_end(struct dv_run *run);

#define DV_TEXT(slice) (int)(slice).len, (slice).data /* for "%.*s" */
