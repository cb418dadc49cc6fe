/* The file is MAGIC, then blocks: a header, the puts in key order, and an empty one as the end.
 * A block is its length in four bytes, then that many, sealed with the block's number. */
#include "core/store/snapshot.h"

#include "core/store/effects.h"
#include "core/store/seal.h"
#include "core/store/txn.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define MAGIC DV_SLICE("drover snapshot\n")

enum {
    LENGTH_SIZE = 4,
    BLOCK_START = LENGTH_SIZE + DV_SEAL_SIZE,
    BLOCK_TARGET = 256 << 10,
    BLOCK_LIMIT = DV_MAX_ENTRY + 2 * BLOCK_TARGET,
    BLOCKS_PER_COMMIT = 32,
};

struct file {
    int fd;
    off_t offset;
    uint64_t number; /* of the next block */
    struct dv_buf block;
};

static bool write_bytes(struct file *file, struct dv_slice bytes, struct dv_error *err) {
    while (bytes.len > 0) {
        ssize_t done = pwrite(file->fd, bytes.data, bytes.len, file->offset);
        if (done < 0 && errno == EINTR)
            continue;
        if (done < 0)
            return dv_fail_errno(err, "writing");
        file->offset += done;
        bytes = (struct dv_slice){bytes.data + done, bytes.len - (size_t)done};
    }
    return true;
}

static bool write_block(struct file *file, struct dv_error *err) {
    struct dv_slice bytes = dv_buf_slice(&file->block);
    uint32_t length = htole32((uint32_t)(bytes.len - LENGTH_SIZE));
    memcpy(file->block.data, &length, LENGTH_SIZE);
    dv_seal(file->block.data + LENGTH_SIZE, bytes.len - LENGTH_SIZE, file->number++);
    file->block.len = BLOCK_START;
    return write_bytes(file, bytes, err);
}

static bool write_keys(struct dv_view *view, struct file *file, const atomic_bool *cancel,
                       struct dv_error *err) {
    for (struct dv_scan scan = {0}; dv_scan_next(view, &scan);) {
        if (!dv_slice_equal(scan.key, DV_KEY_APPLIED))
            dv_effect_write(&file->block, (struct dv_effect){DV_PUT, scan.key, scan.value});
        if (file->block.len < BLOCK_TARGET)
            continue;
        if (*cancel)
            return dv_fail(err, "cancelled");
        if (!write_block(file, err))
            return false;
    }
    return dv_db_check(view->db, view->failure, err) &&
           (file->block.len == BLOCK_START || write_block(file, err));
}

bool dv_snapshot_write(struct dv_view *view, int fd, const atomic_bool *cancel,
                       struct dv_error *err) {
    struct dv_applied applied;
    if (!dv_store_applied(view, &applied, err))
        return false;
    struct file file = {.fd = fd};
    dv_buf_append(&file.block, (char[BLOCK_START]){0}, BLOCK_START);
    dv_put_uint(&file.block, DV_SNAPSHOT_FORMAT);
    dv_put_uint(&file.block, applied.index);
    dv_put_uint(&file.block, applied.term);
    dv_put_uint(&file.block, applied.bytes);
    bool ok = write_bytes(&file, MAGIC, err) && write_block(&file, err) &&
              write_keys(view, &file, cancel, err) && write_block(&file, err);
    dv_buf_free(&file.block);
    return ok;
}

static bool read_bytes(struct file *file, size_t len, struct dv_error *err) {
    file->block.len = 0;
    char *into = dv_buf_reserve(&file->block, len);
    while (file->block.len < len) {
        ssize_t done = pread(file->fd, into + file->block.len, len - file->block.len, file->offset);
        if (done < 0 && errno == EINTR)
            continue;
        if (done < 0)
            return dv_fail_errno(err, "reading");
        if (done == 0)
            return dv_fail(err, "corrupt: it is cut short at byte %jd", (intmax_t)file->offset);
        file->offset += done;
        file->block.len += (size_t)done;
    }
    return true;
}

static bool read_block(struct file *file, struct dv_slice *content, struct dv_error *err) {
    intmax_t start = file->offset;
    uint32_t length;
    if (!read_bytes(file, LENGTH_SIZE, err))
        return false;
    memcpy(&length, file->block.data, LENGTH_SIZE);
    if (le32toh(length) > BLOCK_LIMIT)
        return dv_fail(err, "corrupt: the block at byte %jd has an impossible length", start);
    if (!read_bytes(file, le32toh(length), err))
        return false;
    return dv_unseal(dv_buf_slice(&file->block), file->number++, content) ||
           dv_fail(err, "corrupt: the block at byte %jd fails its checksum", start);
}

static bool read_header(struct file *file, struct dv_applied *applied, struct dv_error *err) {
    struct dv_reader in = {0};
    if (!read_bytes(file, MAGIC.len, err))
        return false;
    if (!dv_slice_equal(dv_buf_slice(&file->block), MAGIC))
        return dv_fail(err, "corrupt: it does not start as a snapshot does");
    if (!read_block(file, &in.rest, err))
        return false;
    uint64_t format = dv_take_uint(&in);
    if (format > DV_SNAPSHOT_FORMAT)
        return dv_fail(err,
                       "it has format %" PRIu64 ", from a newer drover; this one reads up to %d",
                       format, DV_SNAPSHOT_FORMAT);
    applied->index = dv_take_uint(&in);
    applied->term = dv_take_uint(&in);
    applied->bytes = dv_take_uint(&in);
    return dv_took_all(&in) || dv_fail(err, "corrupt: its header is malformed");
}

bool dv_snapshot_inspect(int fd, bool whole, struct dv_applied *applied, struct dv_error *err) {
    struct file file = {.fd = fd};
    bool ok = read_header(&file, applied, err);
    for (struct dv_slice content = MAGIC; ok && whole && content.len > 0;)
        ok = read_block(&file, &content, err);
    dv_buf_free(&file.block);
    return ok;
}

static int put_block(struct dv_view *view, struct dv_slice content) {
    struct dv_reader in = {.rest = content};
    for (struct dv_effect effect; dv_effect_next(&in, &effect);) {
        MDB_val key = dv_db_value(effect.key), value = dv_db_value(effect.value);
        int code = mdb_put(view->txn, view->db->dbi, &key, &value, MDB_APPEND);
        if (code != 0)
            return code;
    }
    return in.failed ? MDB_CORRUPTED : 0;
}

static int commit(struct dv_view *view) {
    int code = mdb_txn_commit(view->txn);
    view->txn = NULL;
    return code;
}

static bool load(struct dv_store *store, struct dv_view *view, struct file *file, bool atomic,
                 struct dv_error *err) {
    const struct dv_db *db = &store->db;
    struct dv_applied applied = {0};
    if (!read_header(file, &applied, err) ||
        !dv_db_check(db, mdb_txn_begin(db->env, NULL, 0, &view->txn), err) ||
        !dv_db_check(db, mdb_drop(view->txn, db->dbi, 0), err))
        return false;
    for (struct dv_slice content = MAGIC; content.len > 0;) {
        if (!read_block(file, &content, err) || !dv_db_check(db, put_block(view, content), err))
            return false;
        if (!atomic && file->number % BLOCKS_PER_COMMIT == 0 &&
            !(dv_db_check(db, commit(view), err) &&
              dv_db_check(db, mdb_txn_begin(db->env, NULL, 0, &view->txn), err)))
            return false;
    }
    return dv_store_check_format(store, view, err) &&
           dv_db_check(db, dv_store_put_applied(view, applied), err) &&
           dv_db_check(db, commit(view), err);
}

bool dv_snapshot_restore(struct dv_store *store, int fd, bool atomic, struct dv_error *err) {
    struct file file = {.fd = fd};
    struct dv_view view = {.db = &store->db};
    bool ok = load(store, &view, &file, atomic, err);
    dv_view_close(&view);
    dv_buf_free(&file.block);
    return ok && dv_store_announce(store, err);
}
