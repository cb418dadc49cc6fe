#include "core/replica/log.h"

#include "core/replica/redo.h"
#include "core/store/seal.h"

#include <endian.h>
#include <inttypes.h>

/* An entry's key is its index, big-endian, so that keys sort as the log does. The head is 0. */
enum { HEAD = 0, SWEEP_ENTRIES = 2048, ENTRY_HEADER = DV_SEAL_SIZE + 8 + 1 };

static struct dv_slice key_of(uint64_t index, uint64_t *storage) {
    *storage = htobe64(index);
    return (struct dv_slice){(const char *)storage, sizeof *storage};
}

static uint64_t index_of(struct dv_slice key) {
    uint64_t index = 0;
    memcpy(&index, key.data, key.len < sizeof index ? key.len : sizeof index);
    return be64toh(index);
}

static struct dv_raft_position take_position(struct dv_reader *in) {
    struct dv_raft_position position = {.index = dv_take_uint(in)};
    position.term = dv_take_uint(in);
    return position;
}

static void put_position(struct dv_buf *out, struct dv_raft_position position) {
    dv_put_uint(out, position.index);
    dv_put_uint(out, position.term);
}

static bool is_empty(struct dv_view *log) {
    MDB_stat tree;
    return mdb_stat(log->txn, log->db->dbi, &tree) == 0 && tree.ms_entries == 0;
}

bool dv_log_read_head(struct dv_view *log, struct dv_log_head *head, struct dv_error *err) {
    const char *path = log->db->path;
    struct dv_raft_durable *durable = &head->durable;
    struct dv_slice sealed;
    struct dv_reader in = {0};
    if (!dv_view_get(log, key_of(HEAD, &(uint64_t){0}), &sealed)) {
        memset(head, 0, sizeof *head);
        return is_empty(log) || dv_fail(err, "%s is corrupt: its head is missing", path);
    }
    if (!dv_unseal(sealed, HEAD, &in.rest))
        return dv_fail(err, "%s is corrupt: its head fails its checksum", path);
    uint64_t format = dv_take_uint(&in);
    if (format > DV_LOG_FORMAT)
        return dv_fail(err,
                       "%s has format %" PRIu64 ", from a newer drover; this one reads up to %d",
                       path, format, DV_LOG_FORMAT);
    dv_take_text(&in, head->owner.text, sizeof head->owner.text);
    dv_take_text(&in, head->boot, sizeof head->boot);
    durable->cluster = dv_take_uint(&in);
    durable->term = dv_take_uint(&in);
    dv_take_text(&in, durable->vote.text, sizeof durable->vote.text);
    durable->base = take_position(&in);
    durable->snapshot = take_position(&in);
    dv_raft_members_read(&in, &durable->members);
    dv_raft_members_read(&in, &durable->previous);
    dv_raft_members_read(&in, &durable->snapshot_members);
    return dv_took_all(&in) || dv_fail(err, "%s is corrupt: its head is malformed", path);
}

static int put_head(const struct dv_db *log, MDB_txn *txn, const struct dv_log_head *head) {
    const struct dv_raft_durable *durable = &head->durable;
    struct dv_buf out = {0};
    dv_buf_append(&out, (char[DV_SEAL_SIZE]){0}, DV_SEAL_SIZE);
    dv_put_uint(&out, DV_LOG_FORMAT);
    dv_put_text(&out, head->owner.text);
    dv_put_text(&out, head->boot);
    dv_put_uint(&out, durable->cluster);
    dv_put_uint(&out, durable->term);
    dv_put_text(&out, durable->vote.text);
    put_position(&out, durable->base);
    put_position(&out, durable->snapshot);
    dv_raft_members_write(&out, &durable->members);
    dv_raft_members_write(&out, &durable->previous);
    dv_raft_members_write(&out, &durable->snapshot_members);
    dv_seal(out.data, out.len, HEAD);
    MDB_val key = dv_db_value(key_of(HEAD, &(uint64_t){0})),
            value = dv_db_value(dv_buf_slice(&out));
    int code = mdb_put(txn, log->dbi, &key, &value, 0);
    dv_buf_free(&out);
    return code;
}

bool dv_log_read(struct dv_view *log, uint64_t index, struct dv_raft_entry *entry,
                 struct dv_error *err) {
    struct dv_slice sealed, content;
    const char *problem = NULL;
    if (!dv_view_get(log, key_of(index, &(uint64_t){0}), &sealed))
        problem = "is missing";
    else if (sealed.len < ENTRY_HEADER || !dv_unseal(sealed, index, &content))
        problem = "fails its checksum";
    else if ((uint8_t)content.data[8] > DV_RAFT_DATA)
        problem = "is of an unknown kind";
    if (problem) {
        dv_fail(err, "%s is corrupt: entry %" PRIu64 " %s", log->db->path, index, problem);
        return false;
    }
    memcpy(&entry->term, content.data, sizeof entry->term);
    entry->term = le64toh(entry->term);
    entry->kind = (uint8_t)content.data[8];
    entry->data = (struct dv_slice){sealed.data + ENTRY_HEADER, sealed.len - ENTRY_HEADER};
    return true;
}

static int put_entry(const struct dv_db *log, MDB_txn *txn, uint64_t index,
                     const struct dv_raft_entry *entry) {
    MDB_val key = dv_db_value(key_of(index, &(uint64_t){0}));
    MDB_val value = {.mv_size = ENTRY_HEADER + entry->data.len};
    int code = mdb_put(txn, log->dbi, &key, &value, MDB_APPEND | MDB_RESERVE);
    if (code != 0)
        return code;
    char *sealed = value.mv_data;
    uint64_t term = htole64(entry->term);
    memcpy(sealed + DV_SEAL_SIZE, &term, sizeof term);
    sealed[ENTRY_HEADER - 1] = (char)entry->kind;
    if (entry->data.len > 0)
        memcpy(sealed + ENTRY_HEADER, entry->data.data, entry->data.len);
    dv_seal(sealed, value.mv_size, index);
    return 0;
}

bool dv_log_read_last(struct dv_view *log, struct dv_raft_position base,
                      struct dv_raft_position *last, struct dv_error *err) {
    MDB_cursor *cursor;
    MDB_val key, value;
    struct dv_raft_entry entry;
    *last = base;
    if (is_empty(log))
        return true;
    int code = mdb_cursor_open(log->txn, log->db->dbi, &cursor);
    if (code == 0) {
        code = mdb_cursor_get(cursor, &key, &value, MDB_LAST);
        mdb_cursor_close(cursor);
    }
    if (code != 0) {
        dv_fail(err, "%s is corrupt: its end cannot be read: %s", log->db->path,
                mdb_strerror(code));
        return false;
    }
    uint64_t index = index_of((struct dv_slice){key.mv_data, key.mv_size});
    if (index == HEAD)
        return true;
    if (!dv_log_read(log, index, &entry, err))
        return false;
    if (index > base.index)
        *last = (struct dv_raft_position){index, entry.term};
    return true;
}

/* Removes the entries from `first` to `last`, stopping at the end of the log. */
static int remove_entries(const struct dv_db *log, MDB_txn *txn, uint64_t first, uint64_t last) {
    int code = 0;
    for (uint64_t index = first; index <= last && code == 0; index++) {
        MDB_val key = dv_db_value(key_of(index, &(uint64_t){0}));
        code = mdb_del(txn, log->dbi, &key, NULL);
    }
    return code == MDB_NOTFOUND ? 0 : code;
}

static bool finish(const struct dv_db *log, MDB_txn *txn, int code, struct dv_error *err) {
    if (code == 0)
        code = mdb_txn_commit(txn);
    else
        mdb_txn_abort(txn);
    return dv_db_check(log, code, err);
}

bool dv_log_write(const struct dv_db *log, const struct dv_log_head *head,
                  const struct dv_raft_write *write, struct dv_error *err) {
    MDB_txn *txn;
    if (!dv_db_check(log, mdb_txn_begin(log->env, NULL, 0, &txn), err))
        return false;
    int code = 0;
    if (write)
        code = write->install ? mdb_drop(txn, log->dbi, 0)
                              : remove_entries(log, txn, write->first, UINT64_MAX);
    if (head && code == 0)
        code = put_head(log, txn, head);
    for (size_t i = 0; write && i < write->count && code == 0; i++)
        code = put_entry(log, txn, write->first + i, &write->entries[i]);
    return finish(log, txn, code, err);
}

bool dv_log_append(const struct dv_db *log, const struct dv_raft_write *write, bool *in_doubt,
                   struct dv_error *err) {
    MDB_envinfo info;
    mdb_env_info(log->env, &info);
    uint64_t commit = info.me_last_txnid + 1;
    bool copied = dv_redo_put(log, commit, write);
    mdb_env_set_flags(log->env, MDB_NOMETASYNC, copied);
    bool ok = dv_log_write(log, NULL, write, err);
    mdb_env_set_flags(log->env, MDB_NOMETASYNC, false);
    *in_doubt = !ok && copied && !dv_redo_erase(log, commit);
    return ok;
}

bool dv_log_redo(const struct dv_db *log, struct dv_error *err) {
    struct dv_redo redo;
    while (dv_redo_find(log, &redo, err)) {
        if (redo.write.count == 0)
            return true;
        if (!dv_log_write(log, NULL, &redo.write, err))
            return false;
    }
    return false;
}

bool dv_log_sweep(const struct dv_db *log, uint64_t base, bool *more, struct dv_error *err) {
    struct dv_view view = {.db = log};
    *more = false;
    if (!dv_db_check(log, mdb_txn_begin(log->env, NULL, 0, &view.txn), err))
        return false;
    struct dv_scan scan = {.from = key_of(HEAD + 1, &(uint64_t){0})};
    uint64_t first = dv_scan_next(&view, &scan) ? index_of(scan.key) : base + 1;
    dv_scan_stop(&view);
    *more = first + SWEEP_ENTRIES <= base;
    uint64_t last = *more ? first + SWEEP_ENTRIES - 1 : base;
    return finish(log, view.txn, remove_entries(log, view.txn, first, last), err);
}
