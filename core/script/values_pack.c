#include "core/codec/scalars.h"
#include "core/codec/writer.h"
#include "core/script/values.h"

#include <stdlib.h>

struct packer {
    lua_State *L;
    struct dv_buf *out;
    struct dv_error *err;
    const void *array, *raw; /* the metatables */
    bool keep_zeros;
};

/* Each function here packs the value on top of the stack, and leaves it there. */
static bool pack_value(const struct packer *p, const struct dv_type *type, int depth);

static bool mismatch(const struct packer *p, const struct dv_type *type) {
    bool fraction = lua_type(p->L, -1) == LUA_TNUMBER && !lua_isinteger(p->L, -1);
    char got[32];
    snprintf(got, sizeof got, "a Lua %s", fraction ? "float" : luaL_typename(p->L, -1));
    return dv_path_mismatch(p->err, type, got);
}

static bool is_zero(lua_State *L, enum dv_kind kind) {
    switch (lua_type(L, -1)) {
    case LUA_TBOOLEAN:
        return kind == DV_KIND_BOOL && !lua_toboolean(L, -1);
    case LUA_TNUMBER:
        return (kind == DV_KIND_INT || kind == DV_KIND_UINT || kind == DV_KIND_FLOAT ||
                kind == DV_KIND_TIME) &&
               lua_tonumber(L, -1) == 0;
    case LUA_TSTRING:
        return kind == DV_KIND_STRING && lua_rawlen(L, -1) == 0;
    default:
        return false;
    }
}

/* `base`, if given, holds the packed value of each field that the table does not mention. */
static bool pack_record(const struct packer *p, const struct dv_type *record,
                        const struct dv_slice *base, int depth) {
    lua_State *L = p->L;
    struct dv_header header = dv_write_open(p->out, true, record->field_count);
    size_t count = 0;
    lua_rawgeti(L, LUA_REGISTRYINDEX, ((const struct dv_lua_type *)record)->keys);
    for (size_t i = 0; i < record->field_count; i++, lua_pop(L, 1)) {
        const struct dv_field *field = &record->fields[i];
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        int found = lua_rawget(L, -3);
        if (found == LUA_TNIL && base && base[i].data) {
            dv_write_string(p->out, field->name);
            dv_buf_append(p->out, base[i].data, base[i].len);
            count++;
        }
        if (found == LUA_TNIL || found == LUA_TLIGHTUSERDATA ||
            (!p->keep_zeros && is_zero(L, field->type->kind)))
            continue;
        size_t mark = p->out->len;
        dv_write_string(p->out, field->name);
        size_t start = p->out->len;
        if (!pack_value(p, field->type, dv_field_depth(field, depth)))
            return dv_path_key(p->err, field->name);
        struct dv_slice packed = {p->out->data + start, p->out->len - start};
        if (!p->keep_zeros && field->type->kind == DV_KIND_RECORD &&
            (dv_slice_equal(packed, DV_SLICE("\x80")) ||
             dv_slice_equal(packed, DV_SLICE("\xde\0\0"))))
            p->out->len = mark;
        else
            count++;
    }
    lua_pop(L, 1);
    dv_write_close(p->out, header, count);
    return true;
}

static bool pack_list(const struct packer *p, const struct dv_type *element, int depth) {
    size_t count = lua_rawlen(p->L, -1);
    if (count == 0) {
        lua_pushnil(p->L);
        if (lua_next(p->L, -2))
            return dv_fail(p->err, ": want a list, got a table with other keys");
    }
    msgpack_pack_array(DV_PACKER(p->out), count);
    for (size_t i = 0; i < count; i++, lua_pop(p->L, 1)) {
        lua_rawgeti(p->L, -1, (lua_Integer)i + 1);
        if (!pack_value(p, element, depth + 1))
            return dv_path_index(p->err, i);
    }
    return true;
}

static int by_bytes(const void *a, const void *b) {
    return dv_slice_compare(*(const struct dv_slice *)a, *(const struct dv_slice *)b);
}

static bool pack_map(const struct packer *p, const struct dv_type *element, int depth) {
    lua_State *L = p->L;
    int table = lua_gettop(L);
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), count++)
        if (lua_type(L, -2) != LUA_TSTRING)
            return dv_fail(p->err, ": a key is a %s, not a string", luaL_typename(L, -2));
    struct dv_slice few[8] = {0};
    struct dv_slice *keys =
        count <= DV_COUNT(few) ? few : lua_newuserdatauv(L, count * sizeof *keys, 0);
    size_t filled = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), filled++)
        keys[filled].data = lua_tolstring(L, -2, &keys[filled].len);
    if (count > 1)
        qsort(keys, count, sizeof *keys, by_bytes);
    msgpack_pack_map(DV_PACKER(p->out), count);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        dv_write_string(p->out, keys[i]);
        dv_push_slice(L, keys[i]);
        lua_rawget(L, table);
        if (!pack_value(p, element, depth + 1))
            return dv_path_key(p->err, keys[i]);
    }
    lua_settop(L, table);
    return true;
}

static bool pack_raw(const struct packer *p, const struct dv_type *type, int depth) {
    lua_State *L = p->L;
    lua_rawgeti(L, -1, 1);
    struct dv_slice packed = dv_check_slice(L, -1), base[DV_MOST_FIELDS];
    struct dv_reader reader = dv_reader_of(packed);
    struct dv_item item;
    if (lua_rawgeti(L, -2, 2) == LUA_TNIL)
        dv_buf_append(p->out, packed.data, packed.len);
    else if (type->kind != DV_KIND_RECORD)
        return mismatch(p, type);
    else if (!dv_read_as(type, &reader, &item, p->err) ||
             !dv_record_locate(type, &reader, item.count, base, p->err) ||
             !pack_record(p, type, base, depth))
        return false;
    lua_pop(L, 2);
    return true;
}

static bool pack_table(const struct packer *p, const struct dv_type *type, int depth) {
    lua_State *L = p->L;
    if (!dv_check_depth(depth, p->err))
        return false;
    luaL_checkstack(L, 8, NULL);
    const void *class = NULL;
    if (lua_getmetatable(L, -1)) {
        class = lua_topointer(L, -1);
        lua_pop(L, 1);
    }
    if (class == p->raw)
        return pack_raw(p, type, depth);
    enum dv_kind kind = type->kind;
    if (kind == DV_KIND_ANY)
        kind = class == p->array || lua_rawlen(L, -1) > 0 ? DV_KIND_LIST : DV_KIND_MAP;
    return kind == DV_KIND_RECORD ? pack_record(p, type, NULL, depth)
           : kind == DV_KIND_LIST ? pack_list(p, type->element, depth)
           : kind == DV_KIND_MAP  ? pack_map(p, type->element, depth)
                                  : mismatch(p, type);
}

static bool pack_number(const struct packer *p, const struct dv_type *type) {
    enum dv_kind kind = type->kind;
    if (kind == DV_KIND_ANY)
        kind = lua_isinteger(p->L, -1) ? DV_KIND_INT : DV_KIND_FLOAT;
    int whole;
    lua_Integer integer = lua_tointegerx(p->L, -1, &whole);
    if (kind == DV_KIND_FLOAT)
        msgpack_pack_double(DV_PACKER(p->out), lua_tonumber(p->L, -1));
    else if (whole && kind == DV_KIND_INT)
        msgpack_pack_int64(DV_PACKER(p->out), integer);
    else if (whole && kind == DV_KIND_UINT)
        msgpack_pack_uint64(DV_PACKER(p->out), (uint64_t)integer);
    else if (whole && kind == DV_KIND_TIME)
        dv_time_write(p->out, integer);
    else
        return mismatch(p, type);
    return true;
}

static bool pack_value(const struct packer *p, const struct dv_type *type, int depth) {
    if (type->kind == DV_KIND_OPTIONAL)
        type = type->element;
    enum dv_kind kind = type->kind;
    switch (lua_type(p->L, -1)) {
    case LUA_TNIL:
    case LUA_TLIGHTUSERDATA:
        return msgpack_pack_nil(DV_PACKER(p->out)) == 0;
    case LUA_TBOOLEAN:
        if (kind != DV_KIND_BOOL && kind != DV_KIND_ANY)
            return mismatch(p, type);
        return (lua_toboolean(p->L, -1) ? msgpack_pack_true
                                        : msgpack_pack_false)(DV_PACKER(p->out)) == 0;
    case LUA_TNUMBER:
        return pack_number(p, type);
    case LUA_TSTRING:
        if (kind == DV_KIND_SNAPPY)
            dv_snappy_write(p->out, dv_check_slice(p->L, -1));
        else if (kind == DV_KIND_STRING || kind == DV_KIND_BYTES || kind == DV_KIND_ANY)
            dv_write_string(p->out, dv_check_slice(p->L, -1));
        else
            return mismatch(p, type);
        return true;
    case LUA_TTABLE:
        return pack_table(p, type, depth);
    default:
        return mismatch(p, type);
    }
}

bool dv_value_pack(lua_State *L, int index, const struct dv_type *type, bool keep_zeros,
                   struct dv_buf *out, struct dv_error *err) {
    int top = lua_gettop(L);
    index = lua_absindex(L, index);
    luaL_getmetatable(L, DV_ARRAY);
    luaL_getmetatable(L, DV_RAW);
    struct packer p = {L, out, err, lua_topointer(L, -2), lua_topointer(L, -1), keep_zeros};
    lua_pushvalue(L, index);
    bool packed = pack_value(&p, type, 1) || dv_path_finish(err);
    lua_settop(L, top);
    return packed;
}
