/* values.h - Lua values to msgpack and back, guided by a type.
 * Lua's stack is left as it was on failure, apart from what a caller would discard anyway. */
#pragma once
#include "core/codec/codec.h"
#include "core/script/host.h"

/* Metatables: one marks a list among untyped values, the other {bytes} that are already packed. */
#define DV_ARRAY "json.array"
#define DV_RAW "codec.raw"

/* A type as Lua holds it. */
struct dv_lua_type {
    struct dv_type type;
    int keys; /* for a record: a registry reference to the list of its field names */
};

/* What becomes of a record's absent fields. Lists, maps and optional values have no zero. */
enum dv_fill { DV_FILL_ZEROS, DV_FILL_SPARSE, DV_FILL_DEFAULTS };

/* Equal values give equal bytes: fields in declared order, keys sorted, and zeros left out unless
 * `keep_zeros` is set. */
[[nodiscard]] bool dv_value_pack(lua_State *L, int index, const struct dv_type *type,
                                 bool keep_zeros, struct dv_buf *out, struct dv_error *err);

/* Pushes the value. It uses the state's second scratch buffer. */
[[nodiscard]] bool dv_value_unpack(lua_State *L, struct dv_slice packed, const struct dv_type *type,
                                   enum dv_fill fill, struct dv_error *err);
