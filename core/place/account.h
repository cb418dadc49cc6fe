/* account.h - one node's profile with its stored usage, and the one test of whether more fits. */
#pragma once
#include "core/place/profile.h"

/* The ports in use on one address. A number appears once for each holder. */
struct dv_held_ports {
    struct dv_ip ip;
    uint16_t *numbers;
    size_t count;
};

struct dv_account {
    struct dv_profile profile; /* borrowed from the store, so only until that next changes */
    int64_t used[DV_DIMENSIONS];
    struct dv_held_ports *held;
    size_t held_count;
};

extern const char *const dv_dimension_names[DV_DIMENSIONS];

/* False for an unknown node, and for a record that cannot be read, which fails the view. Free the
 * account either way. `table` is that of profiles. */
[[nodiscard]] bool dv_account_load(struct dv_account *account, struct dv_view *view, uint8_t table,
                                   struct dv_slice id);
void dv_account_save(const struct dv_account *account, struct dv_txn *txn, uint8_t table,
                     struct dv_slice id);
void dv_account_free(struct dv_account *account);

[[nodiscard]] bool dv_account_fits(const struct dv_account *account, const struct dv_use *use,
                                   struct dv_error *why);
void dv_account_take(struct dv_account *account, const struct dv_use *use);
void dv_account_give(struct dv_account *account, const struct dv_use *use);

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
