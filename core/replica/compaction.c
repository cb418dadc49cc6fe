/* Snapshots, and the shortening of the log behind them. One is taken when the log has outgrown the
 * last, so that the cost for each write stays constant. A short-lived thread writes the file from
 * a view; Raft's thread then names it in the log's head, which is the moment it counts. */
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/replica/internal.h"
#include "core/store/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

char *dv_snapshot_path(const struct dv_replica *replica, uint64_t index) {
    struct dv_buf path = {0};
    dv_buf_printf(&path, "%s/" DV_SNAPSHOT_PREFIX "%" PRIu64 "%c", replica->dir, index, '\0');
    return path.data;
}

bool dv_compaction_plan(struct dv_replica *replica, uint64_t snapshot_index, struct dv_error *err) {
    struct dv_applied applied = {0};
    struct stat file = {0};
    bool ok = true;
    if (snapshot_index > 0) {
        char *path = dv_snapshot_path(replica, snapshot_index);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        ok = fd >= 0 && fstat(fd, &file) == 0
                 ? dv_snapshot_inspect(fd, &applied, NULL, err) || dv_fail_within(err, "%s: ", path)
                 : dv_fail_errno(err, "%s", path);
        if (fd >= 0)
            close(fd);
        free(path);
    }
    uint64_t size = (uint64_t)file.st_size, least = replica->options.snapshot_bytes;
    pthread_mutex_lock(&replica->lock);
    replica->snapshot_due = ok ? applied.bytes + (size > least ? size : least) : 0;
    pthread_mutex_unlock(&replica->lock);
    return ok;
}

static bool describe(struct dv_view *view, struct dv_input *saved, struct dv_error *err) {
    struct dv_applied applied;
    struct dv_reader in = {0};
    if (!dv_store_applied(view, &applied, err))
        return false;
    saved->position = (struct dv_raft_position){applied.index, applied.term};
    in.failed = !dv_view_get(view, DV_KEY_MEMBERS, &in.rest);
    dv_raft_members_read(&in, saved->members);
    return dv_db_check(view->db, dv_took_all(&in) ? 0 : MDB_CORRUPTED, err);
}

static bool write_file(struct dv_replica *replica, struct dv_input *saved, struct dv_error *err) {
    int fd = open(saved->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return dv_fail_errno(err, "creating");
    struct dv_view view;
    bool ok = dv_view_open(&view, &replica->store.db, err) && describe(&view, saved, err) &&
              dv_snapshot_write(&view, fd, &replica->closing, err);
    dv_view_close(&view);
    ok = ok && (!replica->options.durable || fsync(fd) == 0 || dv_fail_errno(err, "syncing"));
    close(fd);
    return ok;
}

static void *save(void *argument) {
    struct dv_replica *replica = argument;
    struct dv_buf path = {0};
    struct dv_error err;
    pthread_setname_np(pthread_self(), "snapshot");
    dv_buf_printf(&path, "%s/" DV_SNAPSHOT_PREFIX "saving%c", replica->dir, '\0');
    struct dv_input saved = {.path = path.data, .members = dv_alloc(1, sizeof *saved.members)};
    if (!write_file(replica, &saved, &err)) {
        if (!replica->closing)
            dv_log(DV_LOG_WARN, "raft", "cannot save %s: %s", saved.path, err.message);
        saved.position.index = 0; /* newer than nothing, so the file is only cleared away */
    }
    dv_input_post(replica, saved);
    return NULL;
}

void dv_compaction_join(struct dv_replica *replica) {
    if (replica->saver_started)
        pthread_join(replica->saver, NULL);
    replica->saver_started = false;
}

void dv_compaction_consider(struct dv_replica *replica, struct dv_applied applied) {
    pthread_mutex_lock(&replica->lock);
    /* Not in recovery, which may yet fail, and should be quick. */
    bool due = replica->serving && !replica->saving && applied.bytes >= replica->snapshot_due;
    if (due) {
        replica->saving = true;
        replica->snapshot_due = applied.bytes + replica->options.snapshot_bytes; /* if this fails */
    }
    pthread_mutex_unlock(&replica->lock);
    if (!due)
        return;
    dv_compaction_join(replica);
    replica->saver_started = pthread_create(&replica->saver, NULL, save, replica) == 0;
    if (!replica->saver_started)
        save(replica);
}

bool dv_compaction_place(struct dv_replica *replica, const char *path, uint64_t index,
                         struct dv_error *err) {
    char *final = dv_snapshot_path(replica, index);
    bool ok =
        rename(path, final) == 0 && (!replica->options.durable || fsync(replica->dir_fd) == 0);
    if (!ok)
        dv_fail_errno(err, "%s", final);
    free(final);
    return ok;
}

void dv_compaction_remove(struct dv_replica *replica, uint64_t index) {
    char *path = dv_snapshot_path(replica, index);
    unlink(path);
    free(path);
}

void dv_compaction_adopt(struct dv_replica *replica, const struct dv_input *saved) {
    struct dv_driver *driver = &replica->driver;
    uint64_t index = saved->position.index, old = driver->head.durable.snapshot.index;
    if (index <= old)
        return;

    struct dv_log_head head = driver->head;
    struct dv_raft_durable *durable = &head.durable;
    durable->snapshot = saved->position;
    durable->snapshot_members = *saved->members;
    struct dv_error err;
    bool ok = true;
    uint64_t trailing = replica->options.trailing_entries;
    if (durable->members.count == 1) {
        durable->base = saved->position;
    } else if (index > durable->base.index + trailing) {
        struct dv_raft_entry entry = {0};
        ok = dv_view_open(&driver->view, &replica->log, &err) &&
             dv_log_read(&driver->view, index - trailing, &entry, &err);
        dv_view_close(&driver->view);
        durable->base = (struct dv_raft_position){index - trailing, entry.term};
    }
    /* After a failure the new file stays until the next start: the head may be naming it. */
    if (!ok || !dv_compaction_place(replica, saved->path, index, &err) ||
        !dv_log_write(&replica->log, &head, NULL, &err)) {
        dv_log(DV_LOG_WARN, "raft", "cannot adopt a snapshot: %s", err.message);
        return;
    }
    driver->head = head;
    driver->sweeping = true;
    dv_raft_compacted(driver->raft, durable);
    dv_compaction_remove(replica, old);
    dv_compaction_plan(replica, index, &err);
    dv_log(DV_LOG_DEBUG, "raft", "took a snapshot at index %" PRIu64, index);
}
