/* core.codec: compiled types, and their conversions between Lua, msgpack and JSON. */
#include "core/codec/writer.h"
#include "core/script/values.h"

#define TYPE "core.Type"
#define SPLITTER "core.Splitter"

static const struct dv_type *check_type(lua_State *L, int index) {
    return luaL_checkudata(L, index, TYPE);
}

static int codec_type(lua_State *L) {
    static const char *const kinds[] = {"any",    "bool",     "int",    "uint", "float",
                                        "string", "bytes",    "snappy", "time", "list",
                                        "map",    "optional", "record", NULL};
    bool spelled = strcmp(luaL_checkstring(L, 1), "span") == 0;
    enum dv_kind kind = spelled ? DV_KIND_INT : (enum dv_kind)luaL_checkoption(L, 1, NULL, kinds);
    bool nests = kind == DV_KIND_LIST || kind == DV_KIND_MAP || kind == DV_KIND_OPTIONAL;
    const struct dv_type *element = nests ? check_type(L, 2) : NULL;
    luaL_argcheck(L, kind != DV_KIND_OPTIONAL || element->kind != kind, 2, "already optional");
    /* Types point at each other and at Lua strings, so they live as long as the state. Each plain
     * kind is therefore made only once. */
    const void *name = &kinds[kind];
    bool shared = !nests && !spelled && kind != DV_KIND_RECORD;
    if (shared && lua_rawgetp(L, LUA_REGISTRYINDEX, name) != LUA_TNIL)
        return 1;
    struct dv_lua_type *made = dv_class_new(L, TYPE, sizeof *made);
    made->type.kind = kind;
    made->type.spelled = spelled;
    made->type.element = kind == DV_KIND_ANY ? &made->type : element;
    made->keys = LUA_NOREF;
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, shared ? name : made);
    return 1;
}

static struct dv_slice field_slice(lua_State *L, const char *name) {
    struct dv_slice slice = {0};
    if (lua_getfield(L, -1, name) == LUA_TSTRING)
        slice = dv_check_slice(L, -1);
    lua_pop(L, 1);
    return slice;
}

/* Apart from creation, so that a record can contain itself. */
static int type_define(lua_State *L) {
    struct dv_lua_type *record = luaL_checkudata(L, 1, TYPE);
    size_t count = (size_t)luaL_len(L, 2);
    luaL_argcheck(L, record->type.kind == DV_KIND_RECORD && !record->type.fields, 1, "defined");
    luaL_argcheck(L, count <= DV_MOST_FIELDS, 2, "too many fields");
    struct dv_field *fields = lua_newuserdatauv(L, count * sizeof *fields, 1);
    lua_createtable(L, (int)count * 3, 0); /* the names, then the other strings to keep */
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_geti(L, 2, (lua_Integer)i + 1);
        static const char *const strings[] = {"name", "json", "default"};
        for (size_t which = 0; which < DV_COUNT(strings); which++) {
            lua_getfield(L, -1, strings[which]);
            lua_rawseti(L, -3, (lua_Integer)(which * count + i) + 1);
        }
        lua_getfield(L, -1, "type");
        const struct dv_type *type = fields[i].type = check_type(L, -1);
        type = type->kind == DV_KIND_OPTIONAL ? type->element : type;
        fields[i].free_form = type->kind == DV_KIND_MAP && type->element->kind == DV_KIND_ANY;
        lua_pop(L, 1);
        fields[i].name = field_slice(L, "name");
        fields[i].json_name = field_slice(L, "json");
        fields[i].preset = field_slice(L, "default");
        fields[i].omit_empty = dv_field_boolean(L, -1, "omitempty");
        fields[i].secret = dv_field_boolean(L, -1, "secret");
    }
    record->keys = luaL_ref(L, LUA_REGISTRYINDEX);
    lua_setiuservalue(L, 1, 1);
    record->type.fields = fields;
    record->type.field_count = count;
    return 0;
}

/* Packs the second argument into the first scratch buffer. A wrong value is the caller's fault. */
static struct dv_slice pack_argument(lua_State *L, bool keep_zeros) {
    struct dv_error err;
    struct dv_buf *out = dv_scratch(L, 0);
    luaL_checkany(L, 2);
    if (!dv_value_pack(L, 2, check_type(L, 1), keep_zeros, out, &err))
        luaL_error(L, "cannot encode: %s", err.message);
    return dv_buf_slice(out);
}

static int push_unpacked(lua_State *L, struct dv_slice packed, enum dv_fill fill) {
    struct dv_error err;
    return dv_value_unpack(L, packed, check_type(L, 1), fill, &err) ? 1 : dv_push_failure(L, &err);
}

static enum dv_fill check_fill(lua_State *L, int index) {
    static const char *const names[] = {"zeros", "sparse", "defaults", NULL};
    return (enum dv_fill)luaL_checkoption(L, index, "zeros", names);
}

static int type_pack(lua_State *L) {
    dv_push_slice(L, pack_argument(L, lua_toboolean(L, 3)));
    return 1;
}

static int type_unpack(lua_State *L) {
    return push_unpacked(L, dv_check_slice(L, 2), check_fill(L, 3));
}

static int type_copy(lua_State *L) {
    return push_unpacked(L, pack_argument(L, false), DV_FILL_ZEROS);
}

static int type_complete(lua_State *L) {
    return push_unpacked(L, pack_argument(L, true), DV_FILL_DEFAULTS);
}

static int type_to_wire(lua_State *L) {
    struct dv_error err;
    bool reveal = lua_toboolean(L, 3);
    struct dv_slice packed = pack_argument(L, false);
    struct dv_buf *out = dv_scratch(L, 1);
    if (!dv_project(check_type(L, 1), packed, reveal, out, &err))
        return luaL_error(L, "cannot encode: %s", err.message);
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

static int type_to_json(lua_State *L) {
    struct dv_error err;
    const char *indent = lua_isstring(L, 3) ? lua_tostring(L, 3) : lua_toboolean(L, 3) ? "    " : 0;
    bool reveal = lua_toboolean(L, 4);
    struct dv_slice packed = pack_argument(L, false);
    struct dv_buf *out = dv_scratch(L, 1);
    if (!dv_to_json(check_type(L, 1), packed, reveal, out, &err))
        return luaL_error(L, "cannot encode: %s", err.message);
    if (indent) {
        struct dv_slice compact = dv_buf_slice(out);
        dv_json_indent(compact, dv_slice_of(indent), out = dv_scratch(L, 0));
    }
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

static int type_from_json(lua_State *L) {
    struct dv_error err;
    enum dv_fill fill = check_fill(L, 3);
    struct dv_buf *packed = dv_scratch(L, 0);
    if (!dv_from_json(check_type(L, 1), dv_check_slice(L, 2), packed, &err))
        return dv_push_failure(L, &err);
    return push_unpacked(L, dv_buf_slice(packed), fill);
}

static int codec_raw(lua_State *L) {
    luaL_checktype(L, 1, LUA_TSTRING);
    int count = lua_istable(L, 2) ? 2 : 1;
    lua_createtable(L, count, 0);
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(L, i);
        lua_rawseti(L, -2, i);
    }
    luaL_setmetatable(L, DV_RAW);
    return 1;
}

static int codec_field(lua_State *L) {
    struct dv_reader reader = dv_reader_of(dv_check_slice(L, 1));
    struct dv_slice wanted = dv_check_slice(L, 2), key;
    struct dv_error err;
    struct dv_item item;
    if (!dv_read_item(&reader, &item, &err))
        return dv_push_failure(L, &err);
    for (size_t i = 0; item.tag == DV_ITEM_MAP && i < item.count; i++) {
        if (!dv_read_key(&reader, &key, &err))
            return dv_push_failure(L, &err);
        const char *start = reader.at;
        if (!dv_read_skip(&reader, &err))
            return dv_push_failure(L, &err);
        if (dv_slice_equal(key, wanted) && (unsigned char)*start != 0xc0) {
            lua_pushlstring(L, start, (size_t)(reader.at - start));
            return 1;
        }
    }
    lua_pushnil(L);
    return 1;
}

static int codec_join(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_header header = dv_write_open(out, true, UINT16_MAX);
    size_t count = 0;
    for (int index = 1; index <= 2; index++) {
        struct dv_reader reader = dv_reader_of(dv_check_slice(L, index));
        struct dv_item item;
        struct dv_error err;
        if (!dv_read_item(&reader, &item, &err) || item.tag != DV_ITEM_MAP ||
            item.count > DV_MOST_FIELDS)
            return luaL_argerror(L, index, "not a packed record");
        dv_buf_append(out, reader.at, (size_t)(reader.end - reader.at));
        count += item.count;
    }
    dv_write_close(out, header, count);
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

static int codec_indent(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    dv_json_indent(dv_check_slice(L, 1), dv_check_slice(L, 2), out);
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

struct splitter {
    struct dv_buf pending;
    struct dv_framer framer;
    size_t start, limit;
};

static int codec_splitter(lua_State *L) {
    size_t limit = (size_t)luaL_checkinteger(L, 1);
    struct splitter *splitter = dv_class_new(L, SPLITTER, sizeof *splitter);
    splitter->limit = limit;
    splitter->framer.owed = 1;
    return 1;
}

static int splitter_feed(lua_State *L) {
    struct splitter *splitter = luaL_checkudata(L, 1, SPLITTER);
    struct dv_slice bytes = dv_check_slice(L, 2);
    dv_buf_consume(&splitter->pending, splitter->start);
    splitter->start = 0;
    dv_buf_append(&splitter->pending, bytes.data, bytes.len);
    return 0;
}

static int splitter_next(lua_State *L) {
    struct splitter *splitter = luaL_checkudata(L, 1, SPLITTER);
    struct dv_slice rest = dv_buf_slice(&splitter->pending);
    rest = (struct dv_slice){rest.data + splitter->start, rest.len - splitter->start};
    enum dv_frame frame = dv_framer_scan(&splitter->framer, rest);
    size_t least = frame == DV_FRAME_WHOLE ? splitter->framer.scanned : rest.len;
    if (frame == DV_FRAME_INVALID || least + splitter->framer.owed > splitter->limit) {
        lua_pushnil(L);
        if (frame == DV_FRAME_INVALID)
            lua_pushliteral(L, "not valid msgpack");
        else
            lua_pushfstring(L, "the message exceeds %I bytes", (lua_Integer)splitter->limit);
        return 2;
    }
    if (frame == DV_FRAME_PARTIAL)
        return 0;
    lua_pushlstring(L, rest.data, splitter->framer.scanned);
    splitter->start += splitter->framer.scanned;
    splitter->framer = (struct dv_framer){0, 1};
    if (splitter->start == splitter->pending.len) { /* an idle stream holds no buffer */
        dv_buf_free(&splitter->pending);
        splitter->start = 0;
    }
    return 1;
}

static int splitter_collect(lua_State *L) {
    struct splitter *splitter = luaL_checkudata(L, 1, SPLITTER);
    dv_buf_free(&splitter->pending);
    *splitter = (struct splitter){0};
    return 0;
}

int luaopen_core_codec(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"define", type_define},   {"pack", type_pack},           {"unpack", type_unpack},
        {"copy", type_copy},       {"complete", type_complete},   {"to_wire", type_to_wire},
        {"to_json", type_to_json}, {"from_json", type_from_json}, {NULL, NULL},
    };
    static const luaL_Reg functions[] = {{"type", codec_type},
                                         {"raw", codec_raw},
                                         {"field", codec_field},
                                         {"indent", codec_indent},
                                         {"splitter", codec_splitter},
                                         {"join", codec_join},
                                         {NULL, NULL}};
    static const luaL_Reg splitter_methods[] = {{"feed", splitter_feed},
                                                {"next", splitter_next},
                                                {"__gc", splitter_collect},
                                                {"__close", splitter_collect},
                                                {NULL, NULL}};
    dv_class_define(L, TYPE, methods);
    dv_class_define(L, SPLITTER, splitter_methods);
    luaL_newmetatable(L, DV_RAW);
    luaL_newlib(L, functions);
    luaL_newmetatable(L, DV_ARRAY);
    lua_setfield(L, -2, "array_metatable");
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, -2, "null");
    return 1;
}
