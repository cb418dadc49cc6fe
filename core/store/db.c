#include "core/store/db.h"

#include "core/base/buf.h"
#include "core/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A map cannot safely grow under readers, and costs only address space. */
#define LARGEST_MAP ((size_t)128 << 30)
#define SMALLEST_MAP ((size_t)256 << 20)

/* LMDB fits its table of readers to the lock file: about 1,000 in this. */
enum { LOCK_FILE_SIZE = 64 << 10 };

enum { PADDING = 256 << 10 };

bool dv_db_check(const struct dv_db *db, int code, struct dv_error *err) {
    if (code == 0)
        return true;
    /* LMDB reports a short write, which is how a disk usually fills, as EIO. If the write that ends
     * a commit fails, it refuses everything until the file is opened anew. */
    const char *advice = code == EIO         ? " (is the disk full?)"
                         : code == MDB_PANIC ? "; check the server's disk, and restart it"
                                             : "";
    dv_fail(err, "%s: %s%s", db->path, mdb_strerror(code), advice);
    err->code = code > 0 ? code : 0;
    return false;
}

/* The lock file is written through a mapping, where a full disk would be a SIGBUS. */
static bool reserve_lock_file(const struct dv_db *db, struct dv_error *err) {
    struct dv_buf path = {0};
    dv_buf_printf(&path, "%s-lock%c", db->path, '\0');
    int fd = open(path.data, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int code = fd < 0 ? errno : posix_fallocate(fd, 0, LOCK_FILE_SIZE);
    if (fd >= 0)
        close(fd);
    dv_buf_free(&path);
    return dv_db_check(db, code, err);
}

static int map_file(struct dv_db *db, bool sync) {
    unsigned flags = MDB_NOSUBDIR | MDB_NOTLS | (sync ? 0 : MDB_NOSYNC);
    for (size_t size = LARGEST_MAP;; size /= 2) {
        int code = mdb_env_create(&db->env);
        if (code != 0)
            return code;
        mdb_env_set_mapsize(db->env, size);
        code = mdb_env_open(db->env, db->path, flags, 0600);
        if (code != ENOMEM || size == SMALLEST_MAP)
            return code;
        mdb_env_close(db->env);
        db->env = NULL;
    }
}

/* Reading past the end of a cut file would be a SIGBUS; zeros there are an error instead. */
static int prepare_file(struct dv_db *db) {
    int fd;
    MDB_envinfo info;
    MDB_stat tree;
    struct stat file;
    mdb_env_get_fd(db->env, &fd);
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || fstat(fd, &file) != 0)
        return errno;
    if (file.st_size < 8192) /* the two header pages */
        return MDB_INVALID;
    mdb_env_info(db->env, &info);
    mdb_env_stat(db->env, &tree);
    off_t needed = (off_t)((info.me_last_pgno + 1) * tree.ms_psize);
    db->was_short = file.st_size < needed;
    return db->was_short && ftruncate(fd, needed) != 0 ? errno : 0;
}

static int open_map(struct dv_db *db) {
    MDB_txn *txn;
    int code = mdb_txn_begin(db->env, NULL, MDB_RDONLY, &txn);
    if (code != 0)
        return code;
    code = mdb_dbi_open(txn, NULL, 0, &db->dbi);
    mdb_txn_abort(txn);
    return code;
}

bool dv_db_open(struct dv_db *db, const char *dir, const char *name, bool sync,
                struct dv_error *err) {
    struct dv_buf path = {0};
    dv_buf_printf(&path, "%s/%s%c", dir, name, '\0');
    *db = (struct dv_db){.path = path.data};
    bool is_new = access(db->path, F_OK) != 0 && errno == ENOENT;
    if (reserve_lock_file(db, err) && dv_db_check(db, map_file(db, sync), err) &&
        dv_db_check(db, prepare_file(db), err) && dv_db_check(db, open_map(db), err))
        return true;
    if (is_new)
        unlink(db->path); /* half a header would look like damage next time */
    dv_db_close(db);
    return false;
}

void dv_db_pad(const struct dv_db *db) {
    int fd;
    MDB_envinfo info;
    MDB_stat tree;
    mdb_env_get_fd(db->env, &fd);
    mdb_env_info(db->env, &info);
    mdb_env_stat(db->env, &tree);
    off_t used = (off_t)((info.me_last_pgno + 1) * tree.ms_psize), size = lseek(fd, 0, SEEK_END);
    if (size < 0 || size - used >= PADDING / 4)
        return;
    char *zeros = dv_alloc(1, PADDING);
    [[maybe_unused]] ssize_t written = pwrite(fd, zeros, PADDING, size);
    free(zeros);
}

void dv_db_close(struct dv_db *db) {
    if (db->env)
        mdb_env_close(db->env);
    free(db->path);
    *db = (struct dv_db){0};
}

bool dv_view_open(struct dv_view *view, const struct dv_db *db, struct dv_error *err) {
    *view = (struct dv_view){.db = db};
    return dv_db_check(db, mdb_txn_begin(db->env, NULL, MDB_RDONLY, &view->txn), err);
}

void dv_view_close(struct dv_view *view) {
    dv_scan_stop(view);
    if (view->txn)
        mdb_txn_abort(view->txn);
    view->txn = NULL;
}

static bool found(struct dv_view *view, int code) {
    if (code != 0 && code != MDB_NOTFOUND && !view->failure)
        view->failure = code;
    return code == 0;
}

static struct dv_slice slice_of(MDB_val value) {
    return (struct dv_slice){value.mv_data, value.mv_size};
}

bool dv_view_get(struct dv_view *view, struct dv_slice key, struct dv_slice *value) {
    MDB_val wanted = dv_db_value(key), stored;
    if (key.len == 0 || key.len > DV_MAX_KEY ||
        !found(view, mdb_get(view->txn, view->db->dbi, &wanted, &stored)))
        return false;
    *value = slice_of(stored);
    return true;
}

static bool move(struct dv_view *view, struct dv_scan *scan, MDB_cursor_op op) {
    MDB_val key = dv_db_value(scan->key), value;
    if (!found(view, mdb_cursor_get(view->cursor, &key, &value, op)))
        return false;
    scan->key = slice_of(key);
    scan->value = slice_of(value);
    return true;
}

/* Goes to the first key at or after `target`, which may be empty or longer than any key. */
static bool seek(struct dv_view *view, struct dv_scan *scan, struct dv_slice target) {
    scan->key = (struct dv_slice){target.data, target.len < DV_MAX_KEY ? target.len : DV_MAX_KEY};
    if (!move(view, scan, target.len ? MDB_SET_RANGE : MDB_FIRST))
        return false;
    return dv_slice_compare(scan->key, target) >= 0 || move(view, scan, MDB_NEXT);
}

static bool seek_back(struct dv_view *view, struct dv_scan *scan) {
    /* No key with the prefix sorts after the prefix padded with 0xff. */
    char ceiling[DV_MAX_KEY];
    memset(ceiling, 0xff, sizeof ceiling);
    if (scan->prefix.len > 0)
        memcpy(ceiling, scan->prefix.data, scan->prefix.len);
    struct dv_slice target = {ceiling, sizeof ceiling};
    if (scan->from.len > 0 && dv_slice_compare(scan->from, target) < 0)
        target = scan->from;
    if (!seek(view, scan, target))
        return move(view, scan, MDB_LAST);
    return dv_slice_equal(scan->key, target) || move(view, scan, MDB_PREV);
}

static bool start(struct dv_view *view, struct dv_scan *scan) {
    dv_scan_stop(view);
    scan->started = true;
    if (scan->prefix.len > DV_MAX_KEY ||
        !found(view, mdb_cursor_open(view->txn, view->db->dbi, &view->cursor)))
        return false;
    if (scan->reverse)
        return seek_back(view, scan);
    bool from_is_later = dv_slice_compare(scan->from, scan->prefix) > 0;
    return seek(view, scan, from_is_later ? scan->from : scan->prefix);
}

bool dv_scan_next(struct dv_view *view, struct dv_scan *scan) {
    bool moved = scan->started
                     ? view->cursor && move(view, scan, scan->reverse ? MDB_PREV : MDB_NEXT)
                     : start(view, scan);
    if (moved && dv_slice_starts_with(scan->key, scan->prefix))
        return true;
    dv_scan_stop(view);
    return false;
}

void dv_scan_stop(struct dv_view *view) {
    if (view->cursor)
        mdb_cursor_close(view->cursor);
    view->cursor = NULL;
}
