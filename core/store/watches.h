/* watches.h - tells those who wait on key prefixes that one was written. Thread-safe.
 * A prefix is a table's byte, the start of a key up to and including a NUL, or a whole key.
 *
 * No write is ever missed. A watch wakes without cause only if it was added after an index that is
 * no longer the newest, and many other keys of its table have been written since. */
#pragma once
#include "core/base/slice.h"

#include <stdint.h>

struct dv_watches;

/* Embedded in its owner, who sets `wake` and zeroes the rest. `wake` is called at most once, on any
 * thread and with a lock held: it may only pass the news on. */
struct dv_watch {
    void (*wake)(struct dv_watch *watch);
    uint64_t after;
    struct dv_watch_link *links;
    size_t link_count;
};

struct dv_watches *dv_watches_new(void);
/* No watch may be left. */
void dv_watches_free(struct dv_watches *watches);

/* Wakes `watch`, perhaps before returning, once a write with an index above `after` has touched one
 * of the prefixes, none of which is empty. */
void dv_watches_add(struct dv_watches *watches, struct dv_watch *watch,
                    const struct dv_slice *prefixes, size_t count, uint64_t after);

/* After this, `wake` is neither running nor going to. It may have been called already. */
void dv_watches_remove(struct dv_watches *watches, struct dv_watch *watch);

/* Announces a write that views can now see. Indexes rise from call to call. */
void dv_watches_publish(struct dv_watches *watches, uint64_t index, struct dv_slice effects);

/* Announces that anything in each table may have changed, at up to the index given for it. */
void dv_watches_reset(struct dv_watches *watches, const uint64_t table_indexes[256]);
