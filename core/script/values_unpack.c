#include "core/codec/scalars.h"
#include "core/script/values.h"

/* An empty object is one byte of input but a whole table in Lua, so their number is bounded. */
enum { TABLES_ALLOWED = 100000, BYTES_PER_FURTHER_TABLE = 16 };

struct unpacker {
    lua_State *L;
    enum dv_fill fill;
    size_t tables_left;
    struct dv_error *err;
};

static bool push_value(struct unpacker *u, const struct dv_type *type, struct dv_reader *reader,
                       int depth);

static bool has_zero(const struct dv_type *type) {
    switch (type->kind) {
    case DV_KIND_BOOL:
    case DV_KIND_INT:
    case DV_KIND_UINT:
    case DV_KIND_FLOAT:
    case DV_KIND_STRING:
    case DV_KIND_TIME:
    case DV_KIND_RECORD:
        return true;
    default:
        return false;
    }
}

static bool admit_table(struct unpacker *u, int depth) {
    luaL_checkstack(u->L, 6, NULL);
    if (u->tables_left-- == 0)
        return dv_fail(u->err, ": too many objects and lists for the size of the input");
    return dv_check_depth(depth, u->err);
}

static bool push_record(struct unpacker *u, const struct dv_type *record, struct dv_reader *reader,
                        size_t count, int depth) {
    lua_State *L = u->L;
    struct dv_slice values[DV_MOST_FIELDS];
    if (!admit_table(u, depth) || !dv_record_locate(record, reader, count, values, u->err))
        return false;
    int size = 0;
    for (size_t i = 0; i < record->field_count; i++) {
        const struct dv_field *field = &record->fields[i];
        if (!values[i].data && u->fill == DV_FILL_DEFAULTS && field->preset.len)
            values[i] = field->preset;
        else if (!values[i].data && u->fill != DV_FILL_SPARSE && has_zero(field->type))
            values[i] = DV_SLICE("\xc0");
        size += values[i].data != NULL;
    }
    lua_createtable(L, 0, size);
    lua_rawgeti(L, LUA_REGISTRYINDEX, ((const struct dv_lua_type *)record)->keys);
    for (size_t i = 0; i < record->field_count; i++) {
        if (!values[i].data)
            continue;
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        struct dv_reader inner = dv_reader_of(values[i]);
        struct dv_slice text;
        if (record->fields[i].type->kind == DV_KIND_STRING && dv_read_short_string(&inner, &text))
            dv_push_slice(L, text);
        else if (!push_value(u, record->fields[i].type, &inner,
                             dv_field_depth(&record->fields[i], depth)))
            return dv_path_key(u->err, record->fields[i].name);
        lua_rawset(L, -4);
    }
    lua_pop(L, 1);
    return true;
}

static bool push_items(struct unpacker *u, const struct dv_type *type, struct dv_reader *reader,
                       struct dv_item head, int depth) {
    if (!admit_table(u, depth))
        return false;
    bool map = head.tag == DV_ITEM_MAP;
    int size = head.count < 4096 ? (int)head.count : 4096;
    lua_createtable(u->L, map ? 0 : size, map ? size : 0);
    if (!map && type->kind == DV_KIND_ANY)
        luaL_setmetatable(u->L, DV_ARRAY);
    for (size_t i = 0; i < head.count; i++) {
        struct dv_slice key = {0};
        if (map && !dv_read_key(reader, &key, u->err))
            return false;
        if (map)
            dv_push_slice(u->L, key);
        else
            lua_pushinteger(u->L, (lua_Integer)i + 1);
        if (!push_value(u, type->element, reader, depth + 1))
            return map ? dv_path_key(u->err, key) : dv_path_index(u->err, i);
        lua_rawset(u->L, -3);
    }
    return true;
}

static bool push_string(struct unpacker *u, const struct dv_type *type, struct dv_slice bytes) {
    if (type->kind == DV_KIND_TIME) {
        int64_t time;
        if (!dv_time_read(bytes, &time, u->err))
            return false;
        lua_pushinteger(u->L, time);
    } else if (type->kind == DV_KIND_SNAPPY) {
        struct dv_buf *expanded = dv_scratch(u->L, 1);
        if (!dv_snappy_expand(expanded, bytes, u->err))
            return false;
        dv_push_slice(u->L, dv_buf_slice(expanded));
    } else if (type->kind == DV_KIND_LIST) {
        lua_newtable(u->L);
        for (size_t i = 0; i < bytes.len; i++) {
            lua_pushinteger(u->L, (unsigned char)bytes.data[i]);
            lua_rawseti(u->L, -2, (lua_Integer)i + 1);
        }
    } else {
        dv_push_slice(u->L, bytes);
    }
    return true;
}

static bool push_zero(struct unpacker *u, const struct dv_type *type, int depth) {
    switch (type->kind) {
    case DV_KIND_BOOL:
        lua_pushboolean(u->L, false);
        return true;
    case DV_KIND_INT:
    case DV_KIND_UINT:
    case DV_KIND_TIME:
        lua_pushinteger(u->L, 0);
        return true;
    case DV_KIND_FLOAT:
        lua_pushnumber(u->L, 0);
        return true;
    case DV_KIND_STRING:
    case DV_KIND_BYTES:
    case DV_KIND_SNAPPY:
        lua_pushlstring(u->L, "", 0);
        return true;
    case DV_KIND_RECORD:
        return push_record(u, type, NULL, 0, depth);
    case DV_KIND_LIST:
    case DV_KIND_MAP:
        return push_items(u, type, NULL, (struct dv_item){.tag = DV_ITEM_ARRAY}, depth);
    default:
        lua_pushlightuserdata(u->L, NULL);
        return true;
    }
}

static bool push_value(struct unpacker *u, const struct dv_type *type, struct dv_reader *reader,
                       int depth) {
    if (reader->at < reader->end && (unsigned char)*reader->at == 0xc0) {
        reader->at++;
        return push_zero(u, type, depth);
    }
    if (type->kind == DV_KIND_OPTIONAL)
        type = type->element;
    struct dv_item item;
    if (!dv_read_as(type, reader, &item, u->err))
        return false;
    switch (item.tag) {
    case DV_ITEM_BOOL:
        lua_pushboolean(u->L, item.boolean);
        return true;
    case DV_ITEM_INT:
    case DV_ITEM_BIG:
        /* A declared uint keeps its bits, as Lua's own unsigned arithmetic does. */
        if (item.tag == DV_ITEM_BIG && type->kind == DV_KIND_ANY)
            lua_pushnumber(u->L, (double)item.big);
        else
            lua_pushinteger(u->L, item.integer);
        return true;
    case DV_ITEM_FLOAT:
        lua_pushnumber(u->L, item.number);
        return true;
    case DV_ITEM_STRING:
        return push_string(u, type, item.bytes);
    default:
        return type->kind == DV_KIND_RECORD ? push_record(u, type, reader, item.count, depth)
                                            : push_items(u, type, reader, item, depth);
    }
}

bool dv_value_unpack(lua_State *L, struct dv_slice packed, const struct dv_type *type,
                     enum dv_fill fill, struct dv_error *err) {
    struct unpacker u = {L, fill, TABLES_ALLOWED + packed.len / BYTES_PER_FURTHER_TABLE, err};
    struct dv_reader reader = dv_reader_of(packed);
    if (!push_value(&u, type, &reader, 1))
        return dv_path_finish(err);
    return reader.at == reader.end || dv_fail(err, "bytes follow the msgpack value");
}
