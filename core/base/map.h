/* map.h - a hash table from bytes to pointers. A zeroed struct is an empty map.
 * Keys are borrowed: each must stay valid while it is in the map, which is simplest when the value
 * owns it. Values are never NULL. To iterate, visit the `capacity` slots that have a value. */
#pragma once
#include "core/base/slice.h"

#include <stdint.h>

struct dv_map_slot {
    struct dv_slice key;
    void *value;
    uint64_t hash;
};

struct dv_map {
    struct dv_map_slot *slots;
    size_t count, capacity;
};

void *dv_map_get(const struct dv_map *map, struct dv_slice key);

/* Returns the value that it replaced, if any. */
void *dv_map_put(struct dv_map *map, struct dv_slice key, void *value);

/* Returns the value that it removed, if any. */
void *dv_map_remove(struct dv_map *map, struct dv_slice key);

/* Calls `release`, unless it is NULL, on each value, and leaves an empty map. */
void dv_map_free(struct dv_map *map, void (*release)(void *value));
