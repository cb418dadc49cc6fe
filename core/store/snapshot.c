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

#define LARGEST_INDEX (UINT64_C(1) << 60)

enum {
    LENGTH_SIZE = 4,
    BLOCK_START = LENGTH_SIZE + DV_SEAL_SIZE,
    BLOCK_TARGET = 256 << 10,
    BLOCK_LIMIT = DV_MAX_ENTRY + 2 * BLOCK_TARGET,
    BYTES_PER_COMMIT = 8 << 20,
};

struct file {
    int fd;                            /* for writing */
    struct dv_snapshot_source *source; /* for reading */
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

static bool write_header(struct file *file, const struct dv_applied *applied,
                         struct dv_error *err) {
    dv_buf_append(&file->block, (char[BLOCK_START]){0}, BLOCK_START);
    dv_put_uint(&file->block, DV_SNAPSHOT_FORMAT);
    dv_put_uint(&file->block, applied->index);
    dv_put_uint(&file->block, applied->term);
    dv_put_uint(&file->block, applied->bytes);
    dv_put_uint(&file->block, applied->skipped);
    return write_bytes(file, MAGIC, err) && write_block(file, err);
}

static bool write_key(struct file *file, struct dv_slice key, struct dv_slice value,
                      struct dv_error *err) {
    dv_effect_write(&file->block, (struct dv_effect){DV_PUT, key, value});
    return file->block.len < BLOCK_TARGET || write_block(file, err);
}

static bool write_end(struct file *file, struct dv_error *err) {
    return (file->block.len == BLOCK_START || write_block(file, err)) && write_block(file, err);
}

static bool write_keys(struct dv_view *view, struct file *file, const atomic_bool *cancel,
                       struct dv_error *err) {
    for (struct dv_scan scan = {0}; dv_scan_next(view, &scan);) {
        if (*cancel)
            return dv_fail(err, "cancelled");
        if (!dv_slice_equal(scan.key, DV_KEY_APPLIED) &&
            !write_key(file, scan.key, scan.value, err))
            return false;
    }
    return dv_db_check(view->db, view->failure, err);
}

bool dv_snapshot_write(struct dv_view *view, int fd, const atomic_bool *cancel,
                       struct dv_error *err) {
    struct dv_applied applied;
    struct file file = {.fd = fd};
    bool ok = dv_store_applied(view, &applied, err) && write_header(&file, &applied, err) &&
              write_keys(view, &file, cancel, err) && write_end(&file, err);
    dv_buf_free(&file.block);
    return ok;
}

static bool read_bytes(struct file *file, size_t len, struct dv_error *err) {
    file->block.len = 0;
    char *into = dv_buf_reserve(&file->block, len);
    while (file->block.len < len) {
        ssize_t done = file->source->read(file->source, into + file->block.len,
                                          len - file->block.len, file->offset);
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
    applied->index = dv_take_at_most(&in, LARGEST_INDEX);
    applied->term = dv_take_uint(&in);
    applied->bytes = dv_take_uint(&in);
    applied->skipped = dv_take_at_most(&in, LARGEST_INDEX);
    return dv_took_all(&in) || dv_fail(err, "corrupt: its header is malformed");
}

bool dv_snapshot_read(struct dv_snapshot_source *source, struct dv_applied *applied,
                      dv_snapshot_visitor *visit, void *context, struct dv_error *err) {
    struct file file = {.source = source};
    *applied = (struct dv_applied){0};
    bool ok = read_header(&file, applied, err);
    for (bool more = visit; ok && more;) {
        struct dv_reader in = {0};
        ok = read_block(&file, &in.rest, err);
        more = in.rest.len > 0;
        for (struct dv_effect effect; ok && dv_effect_next(&in, &effect);)
            ok = visit(context, effect.key, effect.value, err);
        ok = ok && (!in.failed || dv_fail(err, "corrupt: a block is malformed"));
    }
    dv_buf_free(&file.block);
    return ok;
}

struct descriptor {
    struct dv_snapshot_source source;
    int fd;
};

static ssize_t read_descriptor(struct dv_snapshot_source *source, char *into, size_t len,
                               off_t offset) {
    return pread(DV_CONTAINER(source, struct descriptor, source)->fd, into, len, offset);
}

bool dv_snapshot_visit(int fd, struct dv_applied *applied, dv_snapshot_visitor *visit,
                       void *context, struct dv_error *err) {
    struct descriptor file = {{read_descriptor}, fd};
    return dv_snapshot_read(&file.source, applied, visit, context, err);
}

struct copying {
    struct file file;
    struct dv_slice dropped;
};

static bool copy_key(void *context, struct dv_slice key, struct dv_slice value,
                     struct dv_error *err) {
    struct copying *copying = context;
    return memchr(copying->dropped.data, key.data[0], copying->dropped.len) ||
           write_key(&copying->file, key, value, err);
}

bool dv_snapshot_copy_without(int from, int to, struct dv_slice tables, struct dv_error *err) {
    struct dv_applied applied;
    struct copying copying = {{.fd = to}, tables};
    bool ok = dv_snapshot_visit(from, &applied, NULL, NULL, err) &&
              write_header(&copying.file, &applied, err) &&
              dv_snapshot_visit(from, &applied, copy_key, &copying, err) &&
              write_end(&copying.file, err);
    dv_buf_free(&copying.file.block);
    return ok;
}

static bool count_key(void *context, struct dv_slice key, struct dv_slice value,
                      struct dv_error *err) {
    (void)err;
    struct dv_snapshot_contents *contents = context;
    contents->keys[(uint8_t)key.data[0]]++;
    contents->bytes[(uint8_t)key.data[0]] += key.len + value.len;
    if (dv_slice_equal(key, DV_KEY_FORMAT))
        contents->format = dv_take_uint(&(struct dv_reader){.rest = value});
    return true;
}

bool dv_snapshot_inspect(int fd, struct dv_applied *applied, struct dv_snapshot_contents *contents,
                         struct dv_error *err) {
    if (contents)
        *contents = (struct dv_snapshot_contents){.format = 1};
    return dv_snapshot_visit(fd, applied, contents ? count_key : NULL, contents, err);
}

struct loading {
    struct dv_view view;
    bool atomic;
    size_t pending; /* bytes since the last commit */
};

static bool begin(struct dv_view *view, struct dv_error *err) {
    return dv_db_check(view->db, mdb_txn_begin(view->db->env, NULL, 0, &view->txn), err);
}

static bool commit(struct dv_view *view, struct dv_error *err) {
    int code = mdb_txn_commit(view->txn);
    view->txn = NULL;
    return dv_db_check(view->db, code, err);
}

static bool load_key(void *context, struct dv_slice name, struct dv_slice bytes,
                     struct dv_error *err) {
    struct loading *loading = context;
    struct dv_view *view = &loading->view;
    MDB_val key = dv_db_value(name), value = dv_db_value(bytes);
    if (!dv_db_check(view->db, mdb_put(view->txn, view->db->dbi, &key, &value, MDB_APPEND), err))
        return false;
    loading->pending += name.len + bytes.len;
    if (loading->atomic || loading->pending < BYTES_PER_COMMIT)
        return true;
    loading->pending = 0;
    return commit(view, err) && begin(view, err);
}

bool dv_snapshot_restore(struct dv_store *store, int fd, bool atomic, struct dv_error *err) {
    const struct dv_db *db = &store->db;
    struct descriptor file = {{read_descriptor}, fd};
    struct loading loading = {.view.db = db, .atomic = atomic};
    struct dv_view *view = &loading.view;
    struct dv_applied applied;
    bool ok = begin(view, err) && dv_db_check(db, mdb_drop(view->txn, db->dbi, 0), err) &&
              dv_snapshot_read(&file.source, &applied, load_key, &loading, err) &&
              dv_store_check_format(store, view, err) &&
              dv_db_check(db, dv_store_put_applied(view, applied), err) && commit(view, err);
    dv_view_close(view);
    return ok && dv_store_announce(store, err);
}
