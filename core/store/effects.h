/* effects.h - a list of puts and deletes: what a log entry holds, and a snapshot's blocks. */
#pragma once
#include "core/base/binary.h"
#include "core/store/db.h"

/* These numbers are stored. */
enum dv_effect_kind { DV_PUT = 0, DV_DELETE = 1 };

struct dv_effect {
    enum dv_effect_kind kind;
    struct dv_slice key, value;
};

static inline void dv_effect_write(struct dv_buf *out, struct dv_effect effect) {
    dv_put_uint(out, effect.kind);
    dv_put_bytes(out, effect.key);
    if (effect.kind == DV_PUT)
        dv_put_bytes(out, effect.value);
}

/* False at the end, and for bytes that are no effect, which also fail the reader. */
static inline bool dv_effect_next(struct dv_reader *in, struct dv_effect *effect) {
    if (in->rest.len == 0)
        return false;
    effect->kind = dv_take_at_most(in, DV_DELETE);
    effect->key = dv_take_bytes(in);
    effect->value = effect->kind == DV_PUT ? dv_take_bytes(in) : DV_SLICE("");
    in->failed |= effect->key.len == 0 || effect->key.len > DV_MAX_KEY;
    return !in->failed;
}
