/* snapshot.h - the whole store in a file of checksummed blocks, and back. */
#pragma once
#include "core/store/store.h"

#include <stdatomic.h>
#include <sys/types.h>

enum { DV_SNAPSHOT_FORMAT = 1 };

/* Writes all that `view` sees to `fd`, without syncing. Gives up once `*cancel` is true. */
[[nodiscard]] bool dv_snapshot_write(struct dv_view *view, int fd, const atomic_bool *cancel,
                                     struct dv_error *err);

struct dv_snapshot_source {
    ssize_t (*read)(struct dv_snapshot_source *source, char *into, size_t len,
                    off_t offset); /* as pread */
};

/* Gets each key in order, once its block has passed its checksum. False stops the reading. */
typedef bool dv_snapshot_visitor(void *context, struct dv_slice key, struct dv_slice value,
                                 struct dv_error *err);

/* With no visitor, it reads the header alone. */
[[nodiscard]] bool dv_snapshot_read(struct dv_snapshot_source *source, struct dv_applied *applied,
                                    dv_snapshot_visitor *visit, void *context,
                                    struct dv_error *err);

/* The same, from a file. */
[[nodiscard]] bool dv_snapshot_visit(int fd, struct dv_applied *applied, dv_snapshot_visitor *visit,
                                     void *context, struct dv_error *err);

/* Copies a snapshot, but for the keys that start with any byte of `tables`. */
[[nodiscard]] bool dv_snapshot_copy_without(int from, int to, struct dv_slice tables,
                                            struct dv_error *err);

struct dv_snapshot_contents {
    uint64_t format;                /* the cluster's */
    uint64_t keys[256], bytes[256]; /* by table */
};

/* Reads the header; and unless `contents` is NULL, checks and counts all the rest. */
[[nodiscard]] bool dv_snapshot_inspect(int fd, struct dv_applied *applied,
                                       struct dv_snapshot_contents *contents, struct dv_error *err);

/* Replaces the store's content, and announces that. If `atomic`, views see the old state or the
 * new, and a failure leaves the old. If not, memory use is bounded, and a failure may leave a state
 * that has applied nothing and must be restored again. */
[[nodiscard]] bool dv_snapshot_restore(struct dv_store *store, int fd, bool atomic,
                                       struct dv_error *err);
