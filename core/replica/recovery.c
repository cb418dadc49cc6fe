/* From a directory to a running replica, and the clean stop that spares the next start a rebuild.
 * The state file is never synced. It survives a killed process, since the kernel keeps its pages,
 * but not a machine that stops: so the log's head records the boot in which it was last open. */
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/replica/internal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define BOOT_ID "/proc/sys/kernel/random/boot_id"
/* Matches no boot, so that every unclean stop is followed by a rebuild. */
#define UNKNOWN_BOOT "unknown"

static bool copy_text(char *into, size_t size, const char *text, const char *what,
                      struct dv_error *err) {
    size_t len = strlen(text);
    if (len == 0 || len >= size)
        return dv_fail(err, "a server's %s must have from 1 to %zu bytes", what, size - 1);
    memcpy(into, text, len + 1);
    return true;
}

static void read_boot(const struct dv_replica_options *options, char boot[DV_BOOT_ID_SIZE]) {
    int fd = options->boot ? -1 : open(BOOT_ID, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, boot, DV_BOOT_ID_SIZE - 1);
    if (fd >= 0)
        close(fd);
    if (len > 0)
        boot[len] = '\0';
    else
        snprintf(boot, DV_BOOT_ID_SIZE, "%s", options->boot ? options->boot : UNKNOWN_BOOT);
}

static bool lock_dir(struct dv_replica *replica, struct dv_error *err) {
    if (mkdir(replica->dir, 0700) != 0 && errno != EEXIST)
        return dv_fail_errno(err, "creating %s", replica->dir);
    replica->dir_fd = open(replica->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (replica->dir_fd < 0)
        return dv_fail_errno(err, "%s", replica->dir);
    if (flock(replica->dir_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    return errno == EWOULDBLOCK ? dv_fail(err, "%s is in use by another agent", replica->dir)
                                : dv_fail_errno(err, "locking %s", replica->dir);
}

/* A new log is durable only once the directories that lead to it are. */
static bool sync_dirs(const struct dv_replica *replica, struct dv_error *err) {
    if (!replica->options.durable)
        return true;
    if (fsync(replica->dir_fd) != 0)
        return dv_fail_errno(err, "syncing %s", replica->dir);
    int parent = openat(replica->dir_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = parent < 0 || fsync(parent) == 0 || dv_fail_errno(err, "syncing %s/..", replica->dir);
    if (parent >= 0)
        close(parent);
    return ok;
}

/* Counts the snapshot files other than the head's, and perhaps removes them. */
static size_t stray_snapshots(const struct dv_replica *replica, bool remove) {
    char *current = dv_snapshot_path(replica, replica->driver.head.durable.snapshot.index);
    size_t count = 0;
    DIR *dir = opendir(replica->dir);
    for (struct dirent *file; dir && (file = readdir(dir));) {
        if (!dv_slice_starts_with(dv_slice_of(file->d_name), DV_SLICE(DV_SNAPSHOT_PREFIX)) ||
            strcmp(file->d_name, strrchr(current, '/') + 1) == 0)
            continue;
        count++;
        if (remove)
            unlinkat(replica->dir_fd, file->d_name, 0);
    }
    if (dir)
        closedir(dir);
    free(current);
    return count;
}

static bool open_log(struct dv_replica *replica, const struct dv_raft_id *id,
                     struct dv_error *err) {
    struct dv_log_head *head = &replica->driver.head;
    struct dv_view view = {0};
    replica->id = *id;
    bool ok = dv_db_open(&replica->log, replica->dir, DV_LOG_FILE, replica->options.durable, err) &&
              dv_view_open(&view, &replica->log, err) && dv_log_read_head(&view, head, err);
    dv_view_close(&view);
    if (!ok)
        return false;
    if (head->owner.text[0] != '\0')
        return dv_raft_id_equal(&head->owner, id)
                   ? dv_log_redo(&replica->log, err)
                   : dv_fail(err, "%s belongs to server %s, not to %s", replica->log.path,
                             head->owner.text, id->text);

    if (faccessat(replica->dir_fd, DV_STORE_FILE, F_OK, 0) == 0 || stray_snapshots(replica, false))
        return dv_fail(err, "%s is missing or empty, but its directory holds a server's data",
                       replica->log.path);
    head->owner = *id;
    return sync_dirs(replica, err);
}

/* Leaves no state file that the log's head wrongly vouches for. */
static bool discard_state(struct dv_replica *replica, const char *why, struct dv_error *err) {
    dv_log(DV_LOG_WARN, "raft", "rebuilding the state from the snapshot and the log: %s", why);
    dv_db_close(&replica->store.db);
    if (unlinkat(replica->dir_fd, DV_STORE_FILE, 0) != 0 && errno != ENOENT)
        return dv_fail_errno(err, "removing %s/" DV_STORE_FILE, replica->dir);
    return true;
}

static bool read_applied(struct dv_replica *replica, struct dv_applied *applied,
                         struct dv_error *err) {
    struct dv_view view;
    bool ok = dv_view_open(&view, &replica->store.db, err) &&
              dv_store_applied(&view, applied, err) &&
              dv_store_check_format(&replica->store, &view, err);
    dv_view_close(&view);
    return ok;
}

static bool open_state(struct dv_replica *replica, const char *boot, struct dv_error *err) {
    struct dv_log_head *head = &replica->driver.head;
    struct dv_db *db = &replica->store.db;
    bool same_boot = strcmp(head->boot, boot) == 0;
    bool trusted = head->boot[0] == '\0' || (same_boot && strcmp(boot, UNKNOWN_BOOT) != 0);
    if (!trusted && !discard_state(replica, "the machine stopped while it was open", err))
        return false;
    /* What a newer drover left is refused before the head is written, so that no byte changes. */
    struct dv_applied applied;
    bool exists = faccessat(replica->dir_fd, DV_STORE_FILE, F_OK, 0) == 0;
    bool opened = exists && dv_db_open(db, replica->dir, DV_STORE_FILE, false, err);
    if (opened && !db->was_short && !read_applied(replica, &applied, err))
        return false;
    if (!same_boot) {
        snprintf(head->boot, sizeof head->boot, "%s", boot);
        if (!dv_log_write(&replica->log, head, NULL, err))
            return false;
    }
    if (!exists)
        opened = dv_db_open(db, replica->dir, DV_STORE_FILE, false, err);
    if (opened && !db->was_short)
        return true;
    if (!opened && err->code != 0)
        return false; /* the system's doing, not the file's */
    return discard_state(replica, opened ? "its file is cut short" : err->message, err) &&
           dv_db_open(db, replica->dir, DV_STORE_FILE, false, err);
}

static bool check_state_follows_log(struct dv_replica *replica, struct dv_applied applied,
                                    struct dv_error *err) {
    struct dv_raft_position base = replica->driver.head.durable.base, last;
    struct dv_raft_entry entry = {.term = base.term};
    struct dv_view log;
    if (applied.index < base.index)
        return true;
    bool ok = dv_view_open(&log, &replica->log, err) && dv_log_read_last(&log, base, &last, err) &&
              (applied.index == base.index || applied.index > last.index ||
               dv_log_read(&log, applied.index, &entry, err));
    dv_view_close(&log);
    if (ok && (applied.index > last.index || applied.term != entry.term))
        return dv_fail(err,
                       "%s lacks entry %" PRIu64 " of term %" PRIu64 ", which " DV_STORE_FILE
                       " has applied: they are not from the same moment",
                       replica->log.path, applied.index, applied.term);
    return ok;
}

static bool load_state(struct dv_replica *replica, struct dv_error *err) {
    struct dv_applied applied;
    if (!read_applied(replica, &applied, err) || !check_state_follows_log(replica, applied, err))
        return false;
    replica->applied = applied.index;
    return dv_store_announce(&replica->store, err);
}

/* Does the work of both threads, until nothing is left that needs no other server. */
static bool settle(struct dv_replica *replica, struct dv_error *err) {
    if (!dv_driver_step(replica, err))
        return false;
    while (replica->applied < replica->raft_status.commit) {
        if (!dv_replica_apply(replica, replica->raft_status.commit, false, err))
            return false;
    }
    return true;
}

static bool impose_members(struct dv_replica *replica, const struct dv_raft_members *members,
                           struct dv_error *err) {
    struct dv_log_head *head = &replica->driver.head;
    if (head->durable.members.count == 0)
        return dv_fail(err, "%s holds no cluster to recover", replica->dir);
    if (dv_raft_members_find(members, &replica->id) < 0)
        return dv_fail(err, "this server, %s, is not among those to recover with",
                       replica->id.text);
    if (!dv_raft_recover(&head->durable, members))
        return dv_fail(err, "the servers of a cluster need distinct IDs, and one must be a voter");
    return dv_log_write(&replica->log, head, NULL, err);
}

static bool start_raft(struct dv_replica *replica, const struct dv_replica_options *options,
                       const struct dv_raft_members *alone, struct dv_error *err) {
    if ((options->recover && !impose_members(replica, options->recover, err)) ||
        !dv_driver_load(replica, err))
        return false;
    struct dv_raft *raft = replica->driver.raft;
    if (!options->join && replica->driver.head.durable.term == 0 && !dv_raft_bootstrap(raft, alone))
        return dv_fail(err, "%s has entries, but no term", replica->log.path);
    if (!settle(replica, err))
        return false;
    /* A server with no peers may move; in a cluster, the leader records that. */
    const struct dv_raft_members *members = &replica->members;
    bool moved =
        members->count == 1 && strcmp(members->list[0].address, alone->list[0].address) != 0;
    return !(moved && dv_raft_change_members(raft, alone)) || settle(replica, err);
}

bool dv_replica_recover(struct dv_replica *replica, const struct dv_replica_options *options,
                        struct dv_error *err) {
    struct dv_raft_members alone = {.count = 1, .list[0].voter = true};
    struct dv_raft_member *self = &alone.list[0];
    char boot[DV_BOOT_ID_SIZE];
    read_boot(options, boot);
    if (!copy_text(self->id.text, sizeof self->id.text, options->id, "ID", err) ||
        !copy_text(self->address, sizeof self->address, options->address, "address", err) ||
        !lock_dir(replica, err) || !open_log(replica, &self->id, err) ||
        !open_state(replica, boot, err) || !load_state(replica, err) ||
        !start_raft(replica, options, &alone, err))
        return false;
    stray_snapshots(replica, true);
    struct dv_error unusable;
    if (!dv_compaction_plan(replica, replica->snapshot_index, &unusable))
        dv_log(DV_LOG_WARN, "raft", "the next write will replace the snapshot: %s",
               unusable.message);
    return true;
}

void dv_replica_mark_clean(struct dv_replica *replica) {
    struct dv_log_head *head = &replica->driver.head;
    const struct dv_db *state = &replica->store.db;
    struct dv_error err;
    if (!replica->options.durable || replica->driver.damaged)
        return;
    head->boot[0] = '\0';
    if (!dv_db_check(state, mdb_env_sync(state->env, 1), &err) || !sync_dirs(replica, &err) ||
        !dv_log_write(&replica->log, head, NULL, &err))
        dv_log(DV_LOG_WARN, "raft", "cannot record a clean stop: %s", err.message);
}

void dv_replica_close_files(struct dv_replica *replica) {
    dv_db_close(&replica->store.db);
    dv_db_close(&replica->log);
    if (replica->dir_fd >= 0)
        close(replica->dir_fd);
}
