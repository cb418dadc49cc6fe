#include "core/store/stage.h"

#include "core/store/effects.h"
#include "core/store/snapshot.h"

#include <endian.h>
#include <errno.h>

#define PREFIX DV_SLICE("\0stage")

struct key {
    char prefix[6];
    char token[8], piece[4];
};

static struct dv_slice key_of(struct key *key, struct dv_stage stage) {
    uint64_t token = htobe64(stage.token);
    uint32_t piece = htobe32(stage.piece);
    memcpy(key->prefix, PREFIX.data, sizeof key->prefix);
    memcpy(key->token, &token, sizeof token);
    memcpy(key->piece, &piece, sizeof piece);
    return (struct dv_slice){(const char *)key, sizeof *key};
}

bool dv_stage_put(struct dv_txn *txn, struct dv_stage stage, struct dv_slice bytes) {
    struct key key;
    while (stage.piece == 0 && !txn->spoiled) {
        struct dv_scan scan = {.prefix = PREFIX};
        if (!dv_scan_next(&txn->view, &scan) || scan.key.len != sizeof key)
            break;
        memcpy(&key, scan.key.data, sizeof key);
        dv_scan_stop(&txn->view);
        dv_txn_delete(txn, (struct dv_slice){(const char *)&key, sizeof key});
    }
    return dv_txn_put(txn, key_of(&key, stage), bytes);
}

bool dv_stage_finish(struct dv_txn *txn, struct dv_stage stage) {
    struct dv_buf token = {0};
    dv_put_uint(&token, stage.token);
    bool ok = dv_txn_put(txn, DV_KEY_UNPACK, dv_buf_slice(&token));
    dv_buf_free(&token);
    return ok;
}

struct unpacking {
    struct dv_snapshot_source source;
    struct dv_view *view;
    uint64_t token;
};

static ssize_t read_staged(struct dv_snapshot_source *source, char *into, size_t len,
                           off_t offset) {
    struct unpacking *unpacking = DV_CONTAINER(source, struct unpacking, source);
    struct dv_stage stage = {unpacking->token, (uint32_t)(offset / DV_STAGE_PIECE)};
    struct dv_slice piece;
    size_t start = (size_t)(offset % DV_STAGE_PIECE);
    if (!dv_view_get(unpacking->view, key_of(&(struct key){0}, stage), &piece)) {
        errno = ECANCELED; /* by a later attempt */
        return -1;
    }
    size_t left = piece.len > start ? piece.len - start : 0;
    len = len < left ? len : left;
    memcpy(into, piece.data + start, len);
    return (ssize_t)len;
}

/* Removes the keys from `first` on that start with `prefix`. */
static bool remove_keys(struct dv_view *view, struct dv_slice prefix, struct dv_slice first,
                        struct dv_error *err) {
    int code = 0;
    for (struct dv_scan scan = {.prefix = prefix, .from = first};
         code == 0 && dv_scan_next(view, &scan); scan.started = false)
        code = mdb_cursor_del(view->cursor, 0);
    dv_scan_stop(view);
    return dv_db_check(view->db, code ? code : view->failure, err);
}

static bool put_key(void *context, struct dv_slice name, struct dv_slice bytes,
                    struct dv_error *err) {
    struct dv_view *view = context;
    MDB_val key = dv_db_value(name), value = dv_db_value(bytes);
    if (name.data[0] == 0 && !dv_slice_equal(name, DV_KEY_FORMAT))
        return true;
    return dv_db_check(
        view->db, mdb_put(view->txn, view->db->dbi, &key, &value, name.data[0] ? MDB_APPEND : 0),
        err);
}

bool dv_stage_unpack(const struct dv_store *store, struct dv_view *view, uint64_t *index,
                     struct dv_error *err) {
    struct dv_reader token = {0};
    struct dv_applied applied = {0};
    dv_view_get(view, DV_KEY_UNPACK, &token.rest);
    struct unpacking unpacking = {
        .source.read = read_staged, .view = view, .token = dv_take_uint(&token)};
    bool ok = remove_keys(view, DV_SLICE(""), DV_SLICE("\1"), err) &&
              remove_keys(view, DV_KEY_FORMAT, DV_SLICE(""), err) &&
              dv_snapshot_read(&unpacking.source, &applied, put_key, view, err) &&
              dv_store_check_format(store, view, err) &&
              remove_keys(view, PREFIX, DV_SLICE(""), err);
    *index = dv_state_index(applied);
    return ok || dv_fail_within(err, "restoring a snapshot: ");
}
