/* place.h - choosing nodes, and the account of what each has given out. docs/placement.md gives the
 * rules. All of it lives in two tables of the store, so it is undone with a write and replicated
 * with it; a placer only caches them. Every call is for the writer's thread, within a write. A
 * failed read or change spoils the write, as dv_txn_sound then says. */
#pragma once
#include "core/base/map.h"
#include "core/store/txn.h"

enum {
    DV_PLACE_MAX_COUNT = 65536, /* copies in one run */
    DV_PLACE_MAX_RULES = 512,   /* in each list of an ask */
    DV_PLACE_MAX_PORTS = 4096,  /* of one allocation */
    DV_PLACE_MAX_IP = 63,
};

/* Amounts are from 0 to this, so that sums cannot overflow. */
#define DV_PLACE_MAX_AMOUNT (INT64_C(1) << 40)

/* In the order in which a shortage is reported. */
enum dv_dimension { DV_ALLOCS, DV_CPU, DV_MEMORY, DV_DISK, DV_DIMENSIONS };

struct dv_ip {
    char text[DV_PLACE_MAX_IP + 1];
};

struct dv_port {
    struct dv_ip ip;
    uint16_t number;
    bool shared; /* it may be taken although it is in use */
};

/* A core or a device. Its name is unique on its node, and ends with its ID, after any last NUL. */
struct dv_unit {
    struct dv_slice name;
    int64_t cpu; /* what taking it adds to a use */
};

struct dv_units {
    struct dv_unit *list;
    size_t count, capacity;
};

/* What one allocation holds. */
struct dv_use {
    int64_t amounts[DV_DIMENSIONS];
    const struct dv_port *ports;
    const struct dv_unit *units;
    size_t port_count, unit_count;
    uint16_t priority;
};

/* An allocation that may be evicted. */
struct dv_holder {
    struct dv_use use;
    bool leaving; /* it is ending anyway, so it goes first */
    bool evicted;
};

struct dv_property {
    struct dv_slice name, value;
};

struct dv_address {
    struct dv_slice network;
    struct dv_ip ip;
    const uint16_t *reserved;
    size_t reserved_count;
};

/* Units that are alike. */
struct dv_kit {
    struct dv_property *properties; /* they are sorted in place */
    const struct dv_unit *units;
    size_t property_count, unit_count;
};

struct dv_node {
    bool ready;
    struct dv_slice datacenter, pool, class;
    int64_t capacity[DV_DIMENSIONS];
    uint16_t min_port, max_port;
    struct dv_property *properties; /* they are sorted in place */
    const struct dv_slice *drivers;
    const struct dv_address *addresses;
    const struct dv_kit *devices;
    struct dv_kit cores;
    size_t property_count, driver_count, address_count, device_count;
};

/* A constraint or an affinity. A side that starts with "${" names a node's property. */
struct dv_rule {
    struct dv_slice left, operand, right;
    int64_t weight;
};

struct dv_rules {
    const struct dv_rule *list;
    size_t count;
};

/* A name and its number: a spread's target and its percentage, or a node and its copies. */
struct dv_tally {
    struct dv_slice name;
    int64_t number;
};

struct dv_tallies {
    const struct dv_tally *list;
    size_t count;
};

struct dv_spread {
    struct dv_slice attribute;
    int64_t weight;
    struct dv_tallies targets; /* with none, the spread is even */
};

struct dv_port_ask {
    struct dv_slice label, network;
    uint16_t number; /* 0 for any */
    bool shared;
};

struct dv_unit_ask {
    bool is_device;
    size_t count;
    struct dv_rules constraints, affinities;
};

/* Which nodes may be used, and for how many copies each. */
struct dv_quota {
    struct dv_slice reason; /* the metric's key for a node that it rules out */
    struct dv_tallies nodes;
    bool others; /* nodes that are not listed have no limit, instead of being ruled out */
};

/* Whose constraints, and so whose copies a distinct_* constraint counts. */
enum dv_scope { DV_JOB, DV_GROUP, DV_SCOPES };

/* The fields are those of core.PlaceAsk. */
struct dv_ask {
    size_t count;
    int64_t desired, amounts[DV_DIMENSIONS];
    struct dv_slice pool, preferred, only;
    struct dv_rules constraints[DV_SCOPES], affinities;
    struct dv_tallies copies[DV_SCOPES], penalty, bonus;
    const struct dv_slice *datacenters, *drivers;
    const struct dv_spread *spreads;
    const struct dv_port_ask *ports;
    const struct dv_unit_ask *units;
    const struct dv_quota *quotas;
    size_t quota_count;
    size_t datacenter_count, driver_count, spread_count, port_count, unit_count;
    uint16_t priority, evictable;
    bool prefer_empty; /* the "spread" algorithm */
};

enum dv_term {
    DV_TERM_FIT,
    DV_TERM_ANTI_AFFINITY,
    DV_TERM_PENALTY,
    DV_TERM_AFFINITY,
    DV_TERM_SPREAD,
    DV_TERMS,
};

struct dv_placement {
    struct dv_slice node;
    float score, terms[DV_TERMS];
};

enum dv_metric {
    DV_NODES_AVAILABLE,
    DV_CLASS_FILTERED,
    DV_CONSTRAINT_FILTERED,
    DV_CLASS_EXHAUSTED,
    DV_DIMENSION_EXHAUSTED,
    DV_METRICS,
};

/* The value of an entry in a map of metrics. */
struct dv_count {
    size_t nodes;
    char key[];
};

struct dv_plan {
    struct dv_placement *placements;
    struct dv_port *ports; /* the ask's port_count of them for each placement in turn */
    struct dv_buf names;   /* of the node of each placement in turn */
    struct dv_buf units;   /* the name and the CPU of each that was asked for, likewise */
    size_t count, in_pool, evaluated, filtered, exhausted;
    struct dv_map metrics[DV_METRICS];
};

struct dv_placer;

/* A cache for the store, which frees it. Profiles are in `first_table`, and usage in the next.
 * `portable` does without instructions that only some processors have. */
struct dv_cache *dv_placer_new(uint8_t first_table, bool portable);
struct dv_placer *dv_placer_of(struct dv_cache *cache);

void dv_place_set_node(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                       const struct dv_node *node);
void dv_place_remove_node(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id);

/* False, changing nothing and naming what is exhausted in `why`, if it does not fit. */
[[nodiscard]] bool dv_place_claim(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                                  const struct dv_use *use, bool force, struct dv_error *why);
void dv_place_release(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                      const struct dv_use *use);

/* The result belongs to the placer, and lasts until the next call or the end of the write. */
const struct dv_plan *dv_place_run(struct dv_placer *placer, struct dv_txn *txn,
                                   const struct dv_ask *ask);
bool dv_place_matches(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                      const struct dv_ask *ask);
/* Every node that matches, as the placements of a plan that lasts as a run's does. */
const struct dv_plan *dv_place_suited(struct dv_placer *placer, struct dv_txn *txn,
                                      const struct dv_ask *ask);

/* A node, and what it has left. */
struct dv_miss {
    struct dv_slice node;
    int64_t free[DV_DIMENSIONS];
    double shortfall;
};

/* Of the ready nodes that match, or of `only` whether or not it is ready, the `most` that lack the
 * least of the ask's amounts, in order. Returns how many it found. Their IDs last as a plan does.
 */
size_t dv_place_nearest(struct dv_placer *placer, struct dv_txn *txn, const struct dv_ask *ask,
                        struct dv_miss *misses, size_t most);

/* Marks the holders that must go for one copy to fit, and changes nothing else. False if all of
 * them would not be enough. */
[[nodiscard]] bool dv_place_evict(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                                  const struct dv_ask *ask, struct dv_holder *holders,
                                  size_t count);
