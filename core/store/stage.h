/* stage.h - a snapshot file held in the store's own table, on its way to replacing the state.
 * Pieces are ordinary effects. The entry that dv_stage_finish makes has txn.c unpack them. */
#pragma once
#include "core/store/txn.h"

enum { DV_STAGE_PIECE = 1 << 20 }; /* bytes in every piece but the last */

struct dv_stage {
    uint64_t token; /* tells one attempt from another */
    uint32_t piece;
};

/* These return as dv_txn_put does. Piece 0 clears away any other attempt, which then fails. */
bool dv_stage_put(struct dv_txn *txn, struct dv_stage stage, struct dv_slice bytes);
bool dv_stage_finish(struct dv_txn *txn, struct dv_stage stage);

/* For txn.c: replaces tables 1 to 255 and the cluster format, recording no effects. `index` is the
 * state index that the snapshot had. */
[[nodiscard]] bool dv_stage_unpack(const struct dv_store *store, struct dv_view *view,
                                   uint64_t *index, struct dv_error *err);
