/* store.h - the replicated state: tables of keys in one file that is never synced.
 * A key's first byte is its table. Table 0 is the store's own, and is read through this header. */
#pragma once
#include "core/base/buf.h"
#include "core/store/db.h"
#include "core/store/watches.h"

#define DV_STORE_FILE "state.mdb"

/* How this program lays out table 0. What the other tables hold is the cluster format's matter. */
enum { DV_STORE_LAYOUT = 1 };

#define DV_KEY_APPLIED DV_SLICE("\0applied")
#define DV_KEY_FORMAT DV_SLICE("\0format")
#define DV_KEY_MEMBERS DV_SLICE("\0members")
#define DV_KEY_UNPACK DV_SLICE("\0unpack") /* see stage.h */

/* The last log entry that the state includes. */
struct dv_applied {
    uint64_t index, term;
    uint64_t bytes;   /* about the size of all entries so far; it times snapshots */
    uint64_t skipped; /* indexes that restores have jumped over */
};

/* The index that handlers, views and watches see. It is the log's, until a snapshot from a cluster
 * with a longer history is restored: records carry indexes, which must not lie in the future. */
static inline uint64_t dv_state_index(struct dv_applied applied) {
    return applied.index + applied.skipped;
}

/* A cache of some tables, kept by the thread that writes. It is told of a key whenever a write
 * changes it and again if that write is undone, and reads the key back when it next needs it. */
struct dv_cache {
    bool tables[256];
    void (*changed)(struct dv_cache *cache, struct dv_slice key);
    void (*replaced)(struct dv_cache *cache); /* anything may have changed */
    void (*free)(struct dv_cache *cache);
};

struct dv_store {
    struct dv_db db;
    struct dv_watches *watches; /* the owner's; it outlives the file */
    struct dv_cache *cache;     /* may be NULL */
    uint64_t newest_format;     /* that this program can serve */
};

/* Each is false for a layout or a cluster format that is too new, or a failed read. */
[[nodiscard]] bool dv_store_applied(struct dv_view *view, struct dv_applied *applied,
                                    struct dv_error *err);
[[nodiscard]] bool dv_store_check_format(const struct dv_store *store, struct dv_view *view,
                                         struct dv_error *err);

/* The cluster's format version, which starts at 1. */
uint64_t dv_store_format(struct dv_view *view);

/* The index of the last committed write to a table; 0 if there was none. */
uint64_t dv_store_table_index(struct dv_view *view, uint8_t table);

enum { DV_DIGEST_SIZE = 32 };

/* A SHA-256 of everything. Servers that have applied the same entries give the same. */
void dv_store_digest(struct dv_view *view, unsigned char digest[DV_DIGEST_SIZE]);

/* Tells watches and the cache that the whole state is new to them. */
[[nodiscard]] bool dv_store_announce(struct dv_store *store, struct dv_error *err);

/* For txn.c and snapshot.c: write these within an LMDB transaction, giving LMDB's result. */
int dv_store_put_applied(struct dv_view *view, struct dv_applied applied);
int dv_store_put_table_index(struct dv_view *view, uint8_t table, uint64_t index);
