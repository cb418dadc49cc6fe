/* Applying committed entries that this server's writer did not just make: as a follower, and in
 * recovery. No Lua runs. */
#include "core/base/memory.h"
#include "core/replica/internal.h"
#include "core/store/effects.h"
#include "core/store/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { BATCH_BYTES = 4 << 20, BATCH_ENTRIES = 8192 };

void dv_replica_set_applied(struct dv_replica *replica, struct dv_applied applied) {
    pthread_mutex_lock(&replica->lock);
    bool was_ready = dv_replica_is_ready(replica);
    replica->applied = applied.index;
    replica->state_fault.message[0] = '\0';
    dv_replica_settle_barriers(replica);
    if (was_ready != dv_replica_is_ready(replica))
        dv_replica_notify(replica);
    pthread_mutex_unlock(&replica->lock);
}

/* The members are kept in the state too, so that a snapshot knows those of its moment. */
static bool apply_members(struct dv_txn *txn, const struct dv_raft_entry *entry,
                          struct dv_error *err) {
    struct dv_buf effects = {0};
    dv_effect_write(&effects, (struct dv_effect){DV_PUT, DV_KEY_MEMBERS, entry->data});
    bool ok = dv_txn_apply(txn, entry->term, dv_buf_slice(&effects), err);
    dv_buf_free(&effects);
    return ok;
}

static bool apply_entries(struct dv_txn *txn, struct dv_view *log, uint64_t commit,
                          struct dv_error *err) {
    while (txn->applied.index < commit && txn->effects.len < BATCH_BYTES &&
           txn->count < BATCH_ENTRIES) {
        uint64_t index = txn->applied.index + 1;
        struct dv_raft_entry entry;
        if (!dv_log_read(log, index, &entry, err))
            return false;
        if (!(entry.kind == DV_RAFT_MEMBERS ? apply_members(txn, &entry, err)
                                            : dv_txn_apply(txn, entry.term, entry.data, err)))
            return dv_fail_within(err, "applying entry %" PRIu64 ": ", index);
    }
    return true;
}

static bool restore(struct dv_replica *replica, struct dv_raft_position at, bool atomic,
                    struct dv_error *err) {
    struct dv_applied applied;
    char *path = dv_snapshot_path(replica, at.index);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && dv_snapshot_inspect(fd, &applied, NULL, err) &&
              ((applied.index == at.index && applied.term == at.term) ||
               dv_fail(err, "corrupt: it is not the snapshot that the log names")) &&
              dv_snapshot_restore(&replica->store, fd, atomic, err);
    if (fd < 0)
        dv_fail_errno(err, "opening");
    else
        close(fd);
    if (ok) {
        dv_replica_set_applied(replica, applied);
        dv_compaction_plan(replica, at.index, &(struct dv_error){0});
    } else {
        dv_fail_within(err, "restoring %s: ", path);
    }
    free(path);
    return ok;
}

static bool apply_from(struct dv_replica *replica, struct dv_view *log, uint64_t commit,
                       bool has_readers, struct dv_error *err) {
    struct dv_txn *txn = &replica->txn;
    struct dv_log_head head;
    if (!dv_log_read_head(log, &head, err) || !dv_txn_begin(txn, err))
        return false;
    /* A restore that was interrupted has left keys, but applied nothing. */
    if (txn->applied.index < head.durable.base.index ||
        (txn->applied.index == 0 && head.durable.snapshot.index > 0)) {
        dv_txn_abort(txn);
        dv_view_close(log);
        return restore(replica, head.durable.snapshot, has_readers, err);
    }
    if (!apply_entries(txn, log, commit, err)) {
        dv_txn_abort(txn);
        return false;
    }
    if (!dv_txn_commit(txn, err))
        return false;
    dv_replica_set_applied(replica, txn->applied);
    dv_compaction_consider(replica, txn->applied);
    return true;
}

bool dv_replica_apply(struct dv_replica *replica, uint64_t commit, bool has_readers,
                      struct dv_error *err) {
    struct dv_view log;
    bool ok = dv_view_open(&log, &replica->log, err) &&
              apply_from(replica, &log, commit, has_readers, err);
    dv_view_close(&log);
    return ok;
}
