#include "core/base/map.h"

#include "core/base/hash.h"
#include "core/base/memory.h"

#include <assert.h>

/* The slot that holds `key`, or the empty one where it belongs. */
static struct dv_map_slot *probe(const struct dv_map *map, struct dv_slice key, uint64_t hash) {
    size_t mask = map->capacity - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        struct dv_map_slot *slot = &map->slots[at];
        if (!slot->value || (slot->hash == hash && dv_slice_equal(slot->key, key)))
            return slot;
    }
}

static void grow(struct dv_map *map) {
    struct dv_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->slots = dv_alloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *probe(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

void *dv_map_get(const struct dv_map *map, struct dv_slice key) {
    return map->count ? probe(map, key, dv_hash(key))->value : NULL;
}

void *dv_map_put(struct dv_map *map, struct dv_slice key, void *value) {
    assert(value);
    if ((map->count + 1) * 4 > map->capacity * 3)
        grow(map);
    uint64_t hash = dv_hash(key);
    struct dv_map_slot *slot = probe(map, key, hash);
    void *old = slot->value;
    map->count += !old;
    *slot = (struct dv_map_slot){key, value, hash};
    return old;
}

void *dv_map_remove(struct dv_map *map, struct dv_slice key) {
    if (map->count == 0)
        return NULL;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key, dv_hash(key)) - map->slots);
    void *old = map->slots[hole].value;
    if (!old)
        return NULL;
    /* Pull back each later slot whose probe passed through the hole. */
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - map->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return old;
}

void dv_map_free(struct dv_map *map, void (*release)(void *value)) {
    for (size_t i = 0; release && i < map->capacity; i++)
        if (map->slots[i].value)
            release(map->slots[i].value);
    free(map->slots);
    *map = (struct dv_map){0};
}
