/* db.h - one LMDB file holding one ordered map, and reading from it. */
#pragma once
#include "core/base/error.h"
#include "core/base/slice.h"

#include <lmdb.h>

enum { DV_MAX_KEY = 511 };

struct dv_db {
    MDB_env *env;
    MDB_dbi dbi;
    char *path;
    bool was_short; /* the file ended before its last page, so it may have been cut */
};

/* Creates the file if need be. With `sync`, a commit is on disk when it returns. */
[[nodiscard]] bool dv_db_open(struct dv_db *db, const char *dir, const char *name, bool sync,
                              struct dv_error *err);
/* No view may be open. Does nothing to a zeroed or closed one. */
void dv_db_close(struct dv_db *db);

/* For the writing thread: keeps zeros written ahead of the last page. Syncing a page that only
 * overwrites them is far cheaper than one that also grows the file. A failure does no harm. */
void dv_db_pad(const struct dv_db *db);

/* True for an LMDB result of 0. For any other, fills `err`, naming the file. */
bool dv_db_check(const struct dv_db *db, int code, struct dv_error *err);

static inline MDB_val dv_db_value(struct dv_slice bytes) {
    return (MDB_val){bytes.len, (void *)bytes.data};
}

/* The map at one moment. Slices taken from it last until it closes or is written to. An open view
 * keeps the file from reusing pages, so hold it briefly. */
struct dv_view {
    const struct dv_db *db;
    MDB_txn *txn;
    MDB_cursor *cursor; /* of the one scan in progress */
    int failure;        /* LMDB's code, once a read has failed and so found nothing */
};

[[nodiscard]] bool dv_view_open(struct dv_view *view, const struct dv_db *db, struct dv_error *err);
/* Does nothing to a zeroed or closed one. */
void dv_view_close(struct dv_view *view);
bool dv_view_get(struct dv_view *view, struct dv_slice key, struct dv_slice *value);

/* Visits the keys that start with `prefix`. If `from` is not empty, it starts at that key or the
 * nearest in its direction. Fill in the first three fields and call dv_scan_next. */
struct dv_scan {
    struct dv_slice prefix, from;
    bool reverse, started;
    struct dv_slice key, value;
};

bool dv_scan_next(struct dv_view *view, struct dv_scan *scan);
/* Frees the cursor of a scan that was left before its end. */
void dv_scan_stop(struct dv_view *view);
