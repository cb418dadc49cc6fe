#include "core/store/store.h"

#include "core/base/binary.h"

#include <endian.h>
#include <inttypes.h>
#include <mbedtls/md.h>
#include <stdlib.h>

#define TABLE_KEY(table) ((struct dv_slice){(const char[]){0, 't', (char)(table)}, 3})

static uint64_t get_number(struct dv_view *view, struct dv_slice key, uint64_t fallback) {
    struct dv_reader in = {0};
    return dv_view_get(view, key, &in.rest) ? dv_take_uint(&in) : fallback;
}

static int put_numbers(struct dv_view *view, struct dv_slice key, const uint64_t *numbers,
                       size_t count) {
    struct dv_buf bytes = {0};
    for (size_t i = 0; i < count; i++)
        dv_put_uint(&bytes, numbers[i]);
    MDB_val name = dv_db_value(key), value = dv_db_value(dv_buf_slice(&bytes));
    int code = mdb_put(view->txn, view->db->dbi, &name, &value, 0);
    dv_buf_free(&bytes);
    return code;
}

bool dv_store_applied(struct dv_view *view, struct dv_applied *applied, struct dv_error *err) {
    struct dv_reader in = {0};
    *applied = (struct dv_applied){0};
    if (!dv_view_get(view, DV_KEY_APPLIED, &in.rest))
        return dv_db_check(view->db, view->failure, err);
    uint64_t layout = dv_take_uint(&in);
    if (layout > DV_STORE_LAYOUT)
        return dv_fail(err,
                       "%s has format %" PRIu64 ", from a newer drover; this one reads up to %d",
                       view->db->path, layout, DV_STORE_LAYOUT);
    applied->index = dv_take_uint(&in);
    applied->term = dv_take_uint(&in);
    applied->bytes = dv_take_uint(&in);
    applied->skipped = dv_take_uint(&in);
    return dv_db_check(view->db, dv_took_all(&in) ? 0 : MDB_CORRUPTED, err);
}

int dv_store_put_applied(struct dv_view *view, struct dv_applied applied) {
    uint64_t numbers[] = {DV_STORE_LAYOUT, applied.index, applied.term, applied.bytes,
                          applied.skipped};
    return put_numbers(view, DV_KEY_APPLIED, numbers, DV_COUNT(numbers));
}

uint64_t dv_store_format(struct dv_view *view) {
    return get_number(view, DV_KEY_FORMAT, 1);
}

bool dv_store_check_format(const struct dv_store *store, struct dv_view *view,
                           struct dv_error *err) {
    uint64_t format = dv_store_format(view);
    if (format > store->newest_format)
        return dv_fail(err,
                       "the cluster's state has format %" PRIu64
                       ", from a newer drover; this one reads up to %" PRIu64,
                       format, store->newest_format);
    return dv_db_check(view->db, view->failure, err);
}

uint64_t dv_store_table_index(struct dv_view *view, uint8_t table) {
    return get_number(view, TABLE_KEY(table), 0);
}

int dv_store_put_table_index(struct dv_view *view, uint8_t table, uint64_t index) {
    return put_numbers(view, TABLE_KEY(table), &index, 1);
}

static void digest_bytes(mbedtls_md_context_t *context, struct dv_slice bytes) {
    uint64_t len = htole64(bytes.len);
    mbedtls_md_update(context, (const unsigned char *)&len, sizeof len);
    mbedtls_md_update(context, (const unsigned char *)bytes.data, bytes.len);
}

void dv_store_digest(struct dv_view *view, unsigned char digest[DV_DIGEST_SIZE]) {
    mbedtls_md_context_t context;
    mbedtls_md_init(&context);
    if (mbedtls_md_setup(&context, mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), 0) != 0)
        abort(); /* out of memory */
    mbedtls_md_starts(&context);
    for (struct dv_scan scan = {0}; dv_scan_next(view, &scan);) {
        digest_bytes(&context, scan.key);
        digest_bytes(&context, scan.value);
    }
    mbedtls_md_finish(&context, digest);
    mbedtls_md_free(&context);
}

bool dv_store_announce(struct dv_store *store, struct dv_error *err) {
    struct dv_view view;
    uint64_t indexes[256];
    if (store->cache)
        store->cache->replaced(store->cache);
    if (!dv_view_open(&view, &store->db, err))
        return false;
    for (size_t table = 0; table < DV_COUNT(indexes); table++)
        indexes[table] = dv_store_table_index(&view, (uint8_t)table);
    dv_view_close(&view);
    dv_watches_reset(store->watches, indexes);
    return dv_db_check(&store->db, view.failure, err);
}
