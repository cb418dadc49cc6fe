/* account.h - one node's profile with its stored usage, and the one test of whether more fits. */
#pragma once
#include "core/place/profile.h"

/* Everything in use carries its holder's priority, so that a node's record alone says whether
 * evicting would make room. */
struct dv_held_port {
    uint16_t number, priority;
};

/* The ports in use on one address. A number appears once for each holder. */
struct dv_held_ports {
    struct dv_ip ip;
    struct dv_held_port *list;
    size_t count;
};

struct dv_held_unit {
    struct dv_slice name; /* borrowed, as the profile is */
    uint16_t priority;
};

/* The part of the usage that has one priority. */
struct dv_tier {
    uint16_t priority;
    int64_t used[DV_DIMENSIONS];
};

struct dv_account {
    struct dv_profile profile; /* borrowed from the store, so only until that next changes */
    int64_t used[DV_DIMENSIONS];
    struct dv_tier *tiers;
    struct dv_held_ports *held;
    struct dv_held_unit *units;
    size_t tier_count, held_count, unit_count;
};

enum { DV_NO_PRIORITY = UINT16_MAX + 1 };

extern const char *const dv_dimension_names[DV_DIMENSIONS];

/* False for an unknown node, and for a record that cannot be read, which fails the view. Free the
 * account either way. `table` is that of profiles. */
[[nodiscard]] bool dv_account_load(struct dv_account *account, struct dv_view *view, uint8_t table,
                                   struct dv_slice id);
void dv_account_write(const struct dv_account *account, struct dv_buf *out);
void dv_account_save(const struct dv_account *account, struct dv_txn *txn, uint8_t table,
                     struct dv_slice id);
void dv_account_free(struct dv_account *account);
/* From the two stored records, of which either may be empty. Free the account either way. */
[[nodiscard]] bool dv_account_read(struct dv_account *account, struct dv_slice profile,
                                   struct dv_slice usage);

[[nodiscard]] bool dv_account_fits(const struct dv_account *account, const struct dv_use *use,
                                   struct dv_error *why);
void dv_account_take(struct dv_account *account, const struct dv_use *use);
void dv_account_give(struct dv_account *account, const struct dv_use *use);
bool dv_account_holds(const struct dv_account *account, struct dv_slice unit);
/* The lowest priority of anything in use, or DV_NO_PRIORITY. */
int dv_account_lowest(const struct dv_account *account);
/* Gives back everything that has the priority. */
void dv_account_drop(struct dv_account *account, uint16_t priority);

void dv_units_add(struct dv_units *units, struct dv_unit unit);

/* Fills `ports` with what the ask could take here. `random` is where the search for a dynamic port
 * starts, so that one that was just given back is seldom the next to be given out. */
[[nodiscard]] bool dv_account_choose_ports(const struct dv_account *account,
                                           const struct dv_ask *ask, uint64_t random,
                                           struct dv_port *ports, struct dv_error *why);

struct dv_key {
    char bytes[DV_MAX_KEY + 1];
};

/* An ID that is too long gives a key that is, which the store refuses. */
struct dv_slice dv_node_key(struct dv_key *key, uint8_t table, struct dv_slice id);
