/* txn.h - changing the store: a batch of log entries in one LMDB transaction.
 * One thread uses it at a time. Between begin and commit or abort, each entry is either
 *   made:    puts and deletes, which are recorded, then kept or discarded; or
 *   applied: effects that a leader recorded. */
#pragma once
#include "core/store/store.h"

/* The most that one write may change, in bytes of effects. */
enum { DV_MAX_ENTRY = 32 << 20 };

/* Zero it and set `store`. It serves for any number of batches. */
struct dv_txn {
    struct dv_store *store;
    struct dv_view view;       /* sees everything so far, the write being made included */
    struct dv_applied applied; /* includes the batch's entries */
    size_t count;              /* of those */

    MDB_txn *outer;
    struct dv_buf effects; /* of each entry in turn, then of the write being made */
    size_t *ends, capacity;
    uint64_t table_indexes[256]; /* of the batch's last write to each; 0 if there is none */
    bool unpack;                 /* the entry in hand restores a staged snapshot */
    bool replaced;               /* one in this batch has */
    bool redone;                 /* the batch has been made again, to be rid of a write */
    bool spoiled;                /* a change failed, so the write being made must be discarded */
    struct dv_error reason;
};

[[nodiscard]] bool dv_txn_begin(struct dv_txn *txn, struct dv_error *err);
/* Makes the batch visible and wakes watches. A failure is an abort. */
[[nodiscard]] bool dv_txn_commit(struct dv_txn *txn, struct dv_error *err);
void dv_txn_abort(struct dv_txn *txn);
void dv_txn_free(struct dv_txn *txn);

/* A failure fills txn->reason and spoils the write. Deleting what is not there is no effect. */
bool dv_txn_put(struct dv_txn *txn, struct dv_slice key, struct dv_slice value);
bool dv_txn_delete(struct dv_txn *txn, struct dv_slice key);
/* To a version above the cluster's that this program can serve. */
bool dv_txn_raise_format(struct dv_txn *txn, uint64_t format);

/* Bytes of effects in the write being made. */
size_t dv_txn_size(const struct dv_txn *txn);

/* Whether the write being made is unspoiled, and every read has worked. */
[[nodiscard]] bool dv_txn_sound(const struct dv_txn *txn, struct dv_error *err);

/* Ends the write being made, which has effects, as the next entry. After a failure, abort. */
[[nodiscard]] bool dv_txn_keep(struct dv_txn *txn, uint64_t term, struct dv_error *err);
/* Ends it as if it had never been. After a failure, abort. */
[[nodiscard]] bool dv_txn_discard(struct dv_txn *txn, struct dv_error *err);

/* Applies the next entry. After a failure, abort. */
[[nodiscard]] bool dv_txn_apply(struct dv_txn *txn, uint64_t term, struct dv_slice effects,
                                struct dv_error *err);

/* The effects of the batch's entry number `i`, from 0. */
struct dv_slice dv_txn_entry(const struct dv_txn *txn, size_t i);
