#include "core/store/txn.h"

#include "core/base/memory.h"
#include "core/store/effects.h"
#include "core/store/stage.h"

#include <inttypes.h>

/* Roughly what the log spends on an entry beside its effects. */
enum { ENTRY_OVERHEAD = 32 };

bool dv_txn_begin(struct dv_txn *txn, struct dv_error *err) {
    const struct dv_db *db = &txn->store->db;
    if (!dv_db_check(db, mdb_txn_begin(db->env, NULL, 0, &txn->outer), err))
        return false;
    txn->view = (struct dv_view){.db = db, .txn = txn->outer};
    if (dv_store_applied(&txn->view, &txn->applied, err))
        return true;
    dv_txn_abort(txn);
    return false;
}

static size_t start_of(const struct dv_txn *txn, size_t entry) {
    return entry > 0 ? txn->ends[entry - 1] : 0;
}

struct dv_slice dv_txn_entry(const struct dv_txn *txn, size_t i) {
    size_t start = start_of(txn, i);
    return (struct dv_slice){dv_buf_slice(&txn->effects).data + start, txn->ends[i] - start};
}

size_t dv_txn_size(const struct dv_txn *txn) {
    return txn->effects.len - start_of(txn, txn->count);
}

static void tell_cache(const struct dv_txn *txn, struct dv_slice key) {
    struct dv_cache *cache = txn->store->cache;
    if (cache && cache->tables[(uint8_t)key.data[0]])
        cache->changed(cache, key);
}

static void tell_cache_of_all(const struct dv_txn *txn) {
    if (txn->store->cache)
        txn->store->cache->replaced(txn->store->cache);
}

static void forget_effects(struct dv_txn *txn, size_t start) {
    struct dv_reader in = {
        .rest = {dv_buf_slice(&txn->effects).data + start, txn->effects.len - start}};
    for (struct dv_effect effect; dv_effect_next(&in, &effect);)
        tell_cache(txn, effect.key);
    txn->effects.len = start;
}

static void end_batch(struct dv_txn *txn) {
    txn->outer = txn->view.txn = NULL;
    txn->count = 0;
    txn->spoiled = txn->unpack = txn->replaced = txn->redone = false;
    memset(txn->table_indexes, 0, sizeof txn->table_indexes);
    dv_buf_reset(&txn->effects);
}

void dv_txn_abort(struct dv_txn *txn) {
    dv_scan_stop(&txn->view);
    if (txn->outer)
        mdb_txn_abort(txn->outer); /* and its nested one */
    forget_effects(txn, 0);
    if (txn->replaced)
        tell_cache_of_all(txn);
    end_batch(txn);
}

static int put_indexes(struct dv_txn *txn) {
    const uint64_t *indexes = txn->table_indexes;
    int code = dv_store_put_applied(&txn->view, txn->applied);
    for (size_t table = 1; table < DV_COUNT(txn->table_indexes) && code == 0; table++) {
        if (indexes[table])
            code = dv_store_put_table_index(&txn->view, (uint8_t)table, indexes[table]);
    }
    return code;
}

bool dv_txn_commit(struct dv_txn *txn, struct dv_error *err) {
    dv_scan_stop(&txn->view);
    int code = put_indexes(txn);
    if (code == 0) {
        code = mdb_txn_commit(txn->outer);
        txn->outer = NULL;
    }
    if (!dv_db_check(&txn->store->db, code, err)) {
        dv_txn_abort(txn);
        return false;
    }
    uint64_t first = dv_state_index(txn->applied) - txn->count + 1;
    for (size_t i = 0; i < txn->count && !txn->replaced; i++)
        dv_watches_publish(txn->store->watches, first + i, dv_txn_entry(txn, i));
    if (txn->replaced)
        dv_watches_reset(txn->store->watches, txn->table_indexes);
    end_batch(txn);
    return true;
}

void dv_txn_free(struct dv_txn *txn) {
    dv_buf_free(&txn->effects);
    free(txn->ends);
}

/* Gives LMDB's result, which is MDB_NOTFOUND for a delete that had nothing to do. */
static int change_row(struct dv_txn *txn, struct dv_effect effect) {
    MDB_val key = dv_db_value(effect.key), value = dv_db_value(effect.value);
    MDB_dbi dbi = txn->store->db.dbi;
    return effect.kind == DV_PUT ? mdb_put(txn->view.txn, dbi, &key, &value, 0)
                                 : mdb_del(txn->view.txn, dbi, &key, NULL);
}

static int perform(struct dv_txn *txn, struct dv_effect effect) {
    int code = change_row(txn, effect);
    if (code == 0) {
        dv_effect_write(&txn->effects, effect);
        txn->unpack |= dv_slice_equal(effect.key, DV_KEY_UNPACK);
        tell_cache(txn, effect.key);
    }
    return code;
}

/* A nested transaction copies each page that it touches, and few writes are discarded once they
 * have changed something. So writes go straight into the batch, which is made again without one
 * that is. That is done only once, and cannot be done after a restore: from then on each write is
 * nested. */
static bool nests(const struct dv_txn *txn) {
    return txn->redone || txn->replaced;
}

static int redo(struct dv_txn *txn) {
    txn->redone = true;
    mdb_txn_abort(txn->outer);
    txn->outer = NULL;
    int code = mdb_txn_begin(txn->store->db.env, NULL, 0, &txn->outer);
    txn->view.txn = txn->outer;
    struct dv_reader in = {.rest = dv_buf_slice(&txn->effects)};
    for (struct dv_effect effect; code == 0 && dv_effect_next(&in, &effect);)
        code = change_row(txn, effect);
    return code;
}

static int nest(struct dv_txn *txn) {
    if (!nests(txn) || txn->view.txn != txn->outer)
        return 0;
    dv_scan_stop(&txn->view);
    return mdb_txn_begin(txn->store->db.env, txn->outer, 0, &txn->view.txn);
}

static bool record(struct dv_txn *txn, struct dv_effect effect) {
    struct dv_error *err = &txn->reason;
    if (effect.key.len > DV_MAX_KEY)
        return effect.kind == DV_DELETE ||
               dv_fail(err, "a key of %zu bytes is over the limit of %d", effect.key.len,
                       DV_MAX_KEY);
    if (dv_txn_size(txn) + effect.key.len + effect.value.len > DV_MAX_ENTRY)
        return dv_fail(err, "the write changes more than the limit of %d MiB", DV_MAX_ENTRY >> 20);
    int code = nest(txn);
    if (code == 0)
        code = perform(txn, effect);
    return code == MDB_NOTFOUND || dv_db_check(&txn->store->db, code, err);
}

static bool change(struct dv_txn *txn, struct dv_effect effect) {
    txn->spoiled = txn->spoiled || !record(txn, effect);
    return !txn->spoiled;
}

bool dv_txn_put(struct dv_txn *txn, struct dv_slice key, struct dv_slice value) {
    return change(txn, (struct dv_effect){DV_PUT, key, value});
}

bool dv_txn_delete(struct dv_txn *txn, struct dv_slice key) {
    return change(txn, (struct dv_effect){DV_DELETE, key, DV_SLICE("")});
}

bool dv_txn_raise_format(struct dv_txn *txn, uint64_t format) {
    uint64_t current = dv_store_format(&txn->view);
    if (format <= current || format > txn->store->newest_format) {
        txn->spoiled = true;
        return dv_fail(&txn->reason,
                       "cannot raise the cluster format from %" PRIu64 " to %" PRIu64
                       ": the newest that this server has is %" PRIu64,
                       current, format, txn->store->newest_format);
    }
    struct dv_buf value = {0};
    dv_put_uint(&value, format);
    bool ok = dv_txn_put(txn, DV_KEY_FORMAT, dv_buf_slice(&value));
    dv_buf_free(&value);
    return ok;
}

bool dv_txn_sound(const struct dv_txn *txn, struct dv_error *err) {
    if (txn->spoiled)
        *err = txn->reason;
    return !txn->spoiled && dv_db_check(&txn->store->db, txn->view.failure, err);
}

static bool unpack(struct dv_txn *txn, struct dv_error *err) {
    uint64_t index;
    txn->unpack = false;
    txn->replaced = true;
    tell_cache_of_all(txn);
    if (!dv_stage_unpack(txn->store, &txn->view, &index, err))
        return false;
    if (index >= dv_state_index(txn->applied))
        txn->applied.skipped = index + 1 - txn->applied.index;
    for (size_t table = 0; table < DV_COUNT(txn->table_indexes); table++)
        txn->table_indexes[table] = dv_state_index(txn->applied);
    return true;
}

static bool end_entry(struct dv_txn *txn, uint64_t term, struct dv_error *err) {
    if (txn->count == txn->capacity) {
        txn->capacity = txn->capacity * 2 + 16;
        txn->ends = dv_resize(txn->ends, txn->capacity, sizeof *txn->ends);
    }
    txn->applied.index++;
    txn->applied.term = term;
    txn->applied.bytes += dv_txn_size(txn) + ENTRY_OVERHEAD;
    txn->ends[txn->count++] = txn->effects.len;
    struct dv_reader in = {.rest = dv_txn_entry(txn, txn->count - 1)};
    for (struct dv_effect effect; dv_effect_next(&in, &effect);)
        txn->table_indexes[(uint8_t)effect.key.data[0]] = dv_state_index(txn->applied);
    return !txn->unpack || unpack(txn, err);
}

bool dv_txn_keep(struct dv_txn *txn, uint64_t term, struct dv_error *err) {
    dv_scan_stop(&txn->view);
    int code = txn->view.txn != txn->outer ? mdb_txn_commit(txn->view.txn) : 0;
    txn->view.txn = txn->outer;
    return dv_db_check(&txn->store->db, code, err) && end_entry(txn, term, err);
}

bool dv_txn_discard(struct dv_txn *txn, struct dv_error *err) {
    bool in_batch = !nests(txn) && (txn->spoiled || dv_txn_size(txn) > 0);
    dv_scan_stop(&txn->view);
    if (txn->view.txn != txn->outer)
        mdb_txn_abort(txn->view.txn);
    txn->view = (struct dv_view){.db = &txn->store->db, .txn = txn->outer};
    txn->spoiled = txn->unpack = false;
    forget_effects(txn, start_of(txn, txn->count));
    return !in_batch || dv_db_check(&txn->store->db, redo(txn), err);
}

bool dv_txn_apply(struct dv_txn *txn, uint64_t term, struct dv_slice effects,
                  struct dv_error *err) {
    struct dv_reader in = {.rest = effects};
    for (struct dv_effect effect; dv_effect_next(&in, &effect);) {
        /* The leader recorded only deletes that found their key: if this one does not, the states
         * differ, and going on would hide it. */
        int code = perform(txn, effect);
        if (!dv_db_check(&txn->store->db, code == MDB_NOTFOUND ? MDB_CORRUPTED : code, err))
            return false;
        if (dv_slice_equal(effect.key, DV_KEY_FORMAT) &&
            !dv_store_check_format(txn->store, &txn->view, err))
            return false;
    }
    if (in.failed)
        return dv_fail(err, "it holds an effect that this version of drover does not know");
    return end_entry(txn, term, err);
}
