/* The calls that change one node's records. The table learns of them through the store. */
#include "core/place/table.h"

void dv_place_set_node(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                       const struct dv_node *node) {
    struct dv_slice key = dv_node_key(&(struct dv_key){0}, placer->table, id), old;
    struct dv_buf record = {0};
    dv_profile_write(&record, id, node);
    if (!dv_view_get(&txn->view, key, &old) || !dv_slice_equal(old, dv_buf_slice(&record)))
        dv_txn_put(txn, key, dv_buf_slice(&record));
    dv_buf_free(&record);
}

void dv_place_remove_node(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id) {
    struct dv_key key;
    dv_txn_delete(txn, dv_node_key(&key, placer->table, id));
    dv_txn_delete(txn, dv_node_key(&key, placer->table + 1, id));
}

bool dv_place_claim(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                    const struct dv_use *use, bool force, struct dv_error *why) {
    struct dv_account account;
    bool ok = dv_account_load(&account, &txn->view, placer->table, id)
                  ? force || dv_account_fits(&account, use, why)
                  : dv_fail(why, "unknown node");
    if (ok) {
        dv_account_take(&account, use);
        dv_account_save(&account, txn, placer->table, id);
    }
    dv_account_free(&account);
    return ok;
}

void dv_place_release(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                      const struct dv_use *use) {
    struct dv_account account;
    if (dv_account_load(&account, &txn->view, placer->table, id)) {
        dv_account_give(&account, use);
        dv_account_save(&account, txn, placer->table, id);
    }
    dv_account_free(&account);
}
