/* snapshot.h - the whole store in a file of checksummed blocks, and back. */
#pragma once
#include "core/store/store.h"

#include <stdatomic.h>

enum { DV_SNAPSHOT_FORMAT = 1 };

/* Writes all that `view` sees to `fd`, without syncing. Gives up once `*cancel` is true. */
[[nodiscard]] bool dv_snapshot_write(struct dv_view *view, int fd, const atomic_bool *cancel,
                                     struct dv_error *err);

/* Reads the header alone, or with `whole` checks every block too. */
[[nodiscard]] bool dv_snapshot_inspect(int fd, bool whole, struct dv_applied *applied,
                                       struct dv_error *err);

/* Replaces the store's content, and announces that. If `atomic`, views see the old state or the
 * new, and a failure leaves the old. If not, memory use is bounded, and a failure may leave a state
 * that has applied nothing and must be restored again. */
[[nodiscard]] bool dv_snapshot_restore(struct dv_store *store, int fd, bool atomic,
                                       struct dv_error *err);
