/* codec.h - turns msgpack and JSON into each other, guided by a type and building no tree.
 * On failure `err` names the place, and `out` holds a partial result. */
#pragma once
#include "core/base/buf.h"
#include "core/codec/type.h"

/* Writes every field of a record in declared order: an absent one as its zero, or null. Secret
 * fields count as absent unless `reveal` is set. */
[[nodiscard]] bool dv_to_json(const struct dv_type *type, struct dv_slice packed, bool reveal,
                              struct dv_buf *out, struct dv_error *err);

/* Strict JSON, with exact integers. Field names match in any case; unknown ones are dropped. */
[[nodiscard]] bool dv_from_json(const struct dv_type *type, struct dv_slice text,
                                struct dv_buf *out, struct dv_error *err);

/* Copies msgpack, keeping only the fields that `type` declares, and secrets only if `reveal`. */
[[nodiscard]] bool dv_project(const struct dv_type *type, struct dv_slice packed, bool reveal,
                              struct dv_buf *out, struct dv_error *err);

/* Lays out valid JSON with one value on each line. */
void dv_json_indent(struct dv_slice text, struct dv_slice indent, struct dv_buf *out);
