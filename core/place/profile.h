/* profile.h - the stored record of what a node is and offers. */
#pragma once
#include "core/base/binary.h"
#include "core/place/place.h"

enum { DV_PLACE_FORMAT = 1 };

#define DV_TARGET_ID DV_SLICE("${node.unique.id}")
#define DV_TARGET_DATACENTER DV_SLICE("${node.datacenter}")
#define DV_TARGET_POOL DV_SLICE("${node.pool}")
#define DV_TARGET_CLASS DV_SLICE("${node.class}")
/* Lists of names, each written with dv_put_bytes. */
#define DV_TARGET_DRIVERS DV_SLICE("${\0drivers}")
#define DV_TARGET_NETWORKS DV_SLICE("${\0networks}")
/* Kits, as dv_kits_write gives them. */
#define DV_TARGET_CORES DV_SLICE("${\0cores}")
#define DV_TARGET_DEVICES DV_SLICE("${\0devices}")

/* It borrows the record that it was read from. */
struct dv_profile {
    bool ready;
    int64_t capacity[DV_DIMENSIONS];
    uint16_t min_port, max_port;
    struct dv_slice addresses, properties;
};

struct dv_stored_address {
    struct dv_slice network;
    struct dv_ip ip;
    struct dv_reader reserved; /* port numbers */
};

/* Sorts them in place. */
void dv_properties_write(struct dv_buf *out, struct dv_property *properties, size_t count);
/* Equal nodes give equal bytes. */
void dv_profile_write(struct dv_buf *out, struct dv_slice id, const struct dv_node *node);
[[nodiscard]] bool dv_profile_read(struct dv_slice record, struct dv_profile *profile);

/* `in` starts as the profile's `addresses`. */
bool dv_profile_next_address(struct dv_reader *in, struct dv_stored_address *address);

static inline bool dv_is_target(struct dv_slice text) {
    return dv_slice_starts_with(text, DV_SLICE("${"));
}

/* The property that `text` names, with NULL data if the node has none; or else `text` itself. */
struct dv_slice dv_profile_resolve(const struct dv_profile *profile, struct dv_slice text);
