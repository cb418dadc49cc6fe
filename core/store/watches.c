/* Prefixes are known only by a 64-bit hash, which can be extended byte by byte along a key. */
#include "core/store/watches.h"

#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/store/effects.h"

#include <pthread.h>
#include <sys/queue.h>

enum { RECENT_SLOTS = 4096, FIRST_BUCKETS = 64 };

struct dv_watch_link {
    LIST_ENTRY(dv_watch_link) chain;
    struct dv_watch *watch;
    uint64_t hash;
};

LIST_HEAD(bucket, dv_watch_link);

/* Covers the gap between a reader's view and its watch: when each prefix was last written. */
struct recent {
    uint64_t hash, index;
    uint64_t evicted; /* the last write to any other prefix that had this slot */
};

struct dv_watches {
    pthread_mutex_t lock;
    uint64_t seed;
    struct bucket *buckets;
    size_t bucket_count, link_count;
    uint64_t table_index[256];
    uint64_t table_floor[256]; /* `recent` knows nothing of writes up to here */
    struct recent recent[RECENT_SLOTS];
};

static uint64_t extend(uint64_t hash, char byte) {
    hash = (hash ^ (uint8_t)byte) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

struct dv_watches *dv_watches_new(void) {
    struct dv_watches *watches = dv_alloc(1, sizeof *watches);
    pthread_mutex_init(&watches->lock, NULL);
    dv_random(&watches->seed, sizeof watches->seed);
    watches->bucket_count = FIRST_BUCKETS;
    watches->buckets = dv_alloc(FIRST_BUCKETS, sizeof *watches->buckets);
    return watches;
}

void dv_watches_free(struct dv_watches *watches) {
    pthread_mutex_destroy(&watches->lock);
    free(watches->buckets);
    free(watches);
}

static struct bucket *bucket_of(struct dv_watches *watches, uint64_t hash) {
    return &watches->buckets[hash & (watches->bucket_count - 1)];
}

static void grow(struct dv_watches *watches) {
    struct bucket *old = watches->buckets;
    size_t old_count = watches->bucket_count;
    watches->bucket_count *= 4;
    watches->buckets = dv_alloc(watches->bucket_count, sizeof *old);
    for (size_t i = 0; i < old_count; i++) {
        for (struct dv_watch_link *link = LIST_FIRST(&old[i]), *next; link; link = next) {
            next = LIST_NEXT(link, chain);
            LIST_INSERT_HEAD(bucket_of(watches, link->hash), link, chain);
        }
    }
    free(old);
}

static void unlink_watch(struct dv_watches *watches, struct dv_watch *watch) {
    for (size_t i = 0; i < watch->link_count; i++)
        LIST_REMOVE(&watch->links[i], chain);
    watches->link_count -= watch->link_count;
    free(watch->links);
    watch->links = NULL;
    watch->link_count = 0;
}

static bool written_since(const struct dv_watches *watches, uint8_t table, uint64_t hash,
                          uint64_t after) {
    if (watches->table_index[table] <= after)
        return false;
    const struct recent *slot = &watches->recent[hash % RECENT_SLOTS];
    return watches->table_floor[table] > after ||
           (slot->hash == hash ? slot->index : slot->evicted) > after;
}

void dv_watches_add(struct dv_watches *watches, struct dv_watch *watch,
                    const struct dv_slice *prefixes, size_t count, uint64_t after) {
    struct dv_watch_link *links = dv_alloc(count, sizeof *links);
    for (size_t i = 0; i < count; i++) {
        links[i] = (struct dv_watch_link){.watch = watch, .hash = watches->seed};
        for (size_t at = 0; at < prefixes[i].len; at++)
            links[i].hash = extend(links[i].hash, prefixes[i].data[at]);
    }

    pthread_mutex_lock(&watches->lock);
    watch->after = after;
    watch->links = links;
    watch->link_count = count;
    watches->link_count += count;
    while (watches->link_count > watches->bucket_count)
        grow(watches);
    bool missed = false;
    for (size_t i = 0; i < count; i++) {
        LIST_INSERT_HEAD(bucket_of(watches, links[i].hash), &links[i], chain);
        missed |= written_since(watches, (uint8_t)prefixes[i].data[0], links[i].hash, after);
    }
    if (missed) {
        unlink_watch(watches, watch);
        watch->wake(watch);
    }
    pthread_mutex_unlock(&watches->lock);
}

void dv_watches_remove(struct dv_watches *watches, struct dv_watch *watch) {
    pthread_mutex_lock(&watches->lock);
    unlink_watch(watches, watch);
    pthread_mutex_unlock(&watches->lock);
}

/* Wakes the bucket's watches that are behind `index`: those on `*hash`, or with NULL all. */
static void wake_bucket(struct dv_watches *watches, struct bucket *bucket, const uint64_t *hash,
                        uint64_t index) {
    for (struct dv_watch_link *link = LIST_FIRST(bucket), *next; link; link = next) {
        struct dv_watch *watch = link->watch;
        next = LIST_NEXT(link, chain);
        if ((hash && link->hash != *hash) || watch->after >= index)
            continue;
        while (next && next->watch == watch) /* about to be freed */
            next = LIST_NEXT(next, chain);
        unlink_watch(watches, watch);
        watch->wake(watch);
    }
}

static void touch(struct dv_watches *watches, uint64_t hash, uint64_t index) {
    struct recent *slot = &watches->recent[hash % RECENT_SLOTS];
    if (slot->hash != hash)
        *slot = (struct recent){.hash = hash, .evicted = slot->index};
    slot->index = index;
    wake_bucket(watches, bucket_of(watches, hash), &hash, index);
}

void dv_watches_publish(struct dv_watches *watches, uint64_t index, struct dv_slice effects) {
    struct dv_reader in = {.rest = effects};
    struct dv_effect effect;
    pthread_mutex_lock(&watches->lock);
    while (dv_effect_next(&in, &effect)) {
        struct dv_slice key = effect.key;
        uint64_t hash = watches->seed;
        watches->table_index[(uint8_t)key.data[0]] = index;
        for (size_t at = 0; at < key.len; at++) {
            hash = extend(hash, key.data[at]);
            if (at == 0 || key.data[at] == '\0' || at == key.len - 1)
                touch(watches, hash, index);
        }
    }
    pthread_mutex_unlock(&watches->lock);
}

void dv_watches_reset(struct dv_watches *watches, const uint64_t table_indexes[256]) {
    uint64_t newest = 0;
    pthread_mutex_lock(&watches->lock);
    for (size_t table = 0; table < 256; table++) {
        watches->table_index[table] = watches->table_floor[table] = table_indexes[table];
        newest = table_indexes[table] > newest ? table_indexes[table] : newest;
    }
    for (size_t i = 0; i < watches->bucket_count; i++)
        wake_bucket(watches, &watches->buckets[i], NULL, newest);
    pthread_mutex_unlock(&watches->lock);
}
