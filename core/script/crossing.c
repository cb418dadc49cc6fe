#include "core/script/crossing.h"

#include "core/script/values.h"

enum { MOST_WAITING = 64, VALUE_COST = 24, TABLE_COST = 64 };

enum { KNOWN_NAMES = 512, LONGEST_NAME = 40 };

/* Their addresses are keys of the registry, which can be looked up with no allocation. */
static const char LIST_MARK, NAMES;

/* The keys that a state has lately been given, so that it need not intern them again. Each points
 * into the string that is the user value of the same number. */
struct names {
    struct dv_slice known[KNOWN_NAMES];
};

struct crossing {
    lua_State *from, *to;
    const void *mark; /* in `from` */
    size_t room;
    struct names *names; /* in `to` */
    int names_at;
};

/* A shape's integer keys. */
enum { EACH = 1, WHOLE };

static void copy(struct crossing *c, int index, int shape, int depth);

static void spend(struct crossing *c, size_t bytes) {
    if (bytes > c->room)
        luaL_error(c->to, "it is too large");
    c->room -= bytes;
}

static void copy_name(struct crossing *c, int index) {
    struct dv_slice name;
    name.data = lua_tolstring(c->from, index, &name.len);
    spend(c, name.len);
    int slot = (int)((uintptr_t)name.data / 16 % KNOWN_NAMES);
    struct dv_slice *known = &c->names->known[slot];
    if (known->data && dv_slice_equal(*known, name)) {
        lua_getiuservalue(c->to, c->names_at, slot + 1);
        return;
    }
    name.data = lua_pushlstring(c->to, name.data, name.len);
    if (name.len <= LONGEST_NAME) {
        lua_pushvalue(c->to, -1);
        lua_setiuservalue(c->to, c->names_at, slot + 1);
        *known = name;
    }
}

/* Makes a table of the keys and values on top of the stack. */
static void gather(lua_State *L, int items, int fields, int pairs) {
    int table = lua_gettop(L) - 2 * pairs;
    lua_createtable(L, items, fields);
    lua_replace(L, table);
    while (pairs-- > 0)
        lua_rawset(L, table);
}

/* As lua_next, but over the fields that a shape names. Each value has its shape above it. */
static bool next_named(lua_State *L, int table, int shape) {
    while (lua_next(L, shape)) {
        lua_pushvalue(L, -2);
        if (lua_rawget(L, table) != LUA_TNIL) {
            lua_insert(L, -2);
            return true;
        }
        lua_pop(L, 2);
    }
    return false;
}

/* A table's first entries wait on the stack, so that most are made at their size in one pass. */
static void copy_table(struct crossing *c, int index, int shape, int depth) {
    if (depth > DV_MOST_DEPTH)
        luaL_error(c->to, "its tables are nested too deeply, or hold themselves");
    if (!lua_checkstack(c->from, 6) || !lua_checkstack(c->to, 2 * MOST_WAITING + 6))
        luaL_error(c->to, "it is too large");
    spend(c, TABLE_COST);
    int top = lua_gettop(c->from), pairs = 0, fields = 0, inner = 0;
    bool by_name = false;
    if (shape && lua_rawgeti(c->from, shape, WHOLE) == LUA_TNIL) {
        by_name = lua_rawgeti(c->from, shape, EACH) == LUA_TNIL;
        inner = by_name ? top + 5 : top + 2;
    }
    lua_pushnil(c->to);
    lua_pushnil(c->from);
    int key = lua_gettop(c->from);
    for (; by_name ? next_named(c->from, index, shape) : lua_next(c->from, index);
         lua_settop(c->from, key)) {
        bool named = lua_type(c->from, key) == LUA_TSTRING;
        if (named)
            copy_name(c, key);
        else if (lua_isinteger(c->from, key))
            lua_pushinteger(c->to, lua_tointeger(c->from, key));
        else
            luaL_error(c->to, "it has a key that is neither a string nor an integer");
        spend(c, VALUE_COST);
        copy(c, key + 1, inner, depth + 1);
        fields += named;
        if (++pairs == MOST_WAITING)
            gather(c->to, pairs - fields, fields, pairs);
        else if (pairs > MOST_WAITING)
            lua_rawset(c->to, -3);
    }
    if (pairs < MOST_WAITING)
        gather(c->to, pairs - fields, fields, pairs);
    if (lua_getmetatable(c->from, index) && lua_topointer(c->from, -1) == c->mark) {
        lua_rawgetp(c->to, LUA_REGISTRYINDEX, &LIST_MARK);
        lua_setmetatable(c->to, -2);
    }
    lua_settop(c->from, top);
}

static void copy(struct crossing *c, int index, int shape, int depth) {
    struct dv_slice text;
    switch (lua_type(c->from, index)) {
    case LUA_TNIL:
        lua_pushnil(c->to);
        break;
    case LUA_TBOOLEAN:
        lua_pushboolean(c->to, lua_toboolean(c->from, index));
        break;
    case LUA_TLIGHTUSERDATA: /* JSON's null */
        lua_pushlightuserdata(c->to, NULL);
        break;
    case LUA_TNUMBER:
        if (lua_isinteger(c->from, index))
            lua_pushinteger(c->to, lua_tointeger(c->from, index));
        else
            lua_pushnumber(c->to, lua_tonumber(c->from, index));
        break;
    case LUA_TSTRING:
        text.data = lua_tolstring(c->from, index, &text.len);
        spend(c, text.len);
        dv_push_slice(c->to, text);
        break;
    case LUA_TTABLE:
        copy_table(c, index, shape, depth);
        break;
    default:
        luaL_error(c->to, "it holds a %s", luaL_typename(c->from, index));
    }
}

void dv_cross(lua_State *from, int first, lua_State *to, size_t most, int shape) {
    int last = lua_gettop(from);
    if (!lua_checkstack(from, 1) || !lua_checkstack(to, last - first + 3))
        luaL_error(to, "it is too large");
    lua_rawgetp(from, LUA_REGISTRYINDEX, &LIST_MARK);
    lua_rawgetp(to, LUA_REGISTRYINDEX, &NAMES);
    struct crossing c = {from,          to, lua_topointer(from, -1), most, lua_touserdata(to, -1),
                         lua_gettop(to)};
    lua_pop(from, 1);
    for (int index = first; index <= last; index++)
        copy(&c, index, index == last ? shape : 0, 1);
    lua_remove(to, c.names_at);
}

void dv_crossing_prepare(lua_State *L) {
    luaL_newmetatable(L, DV_ARRAY);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &LIST_MARK);
    memset(lua_newuserdatauv(L, sizeof(struct names), KNOWN_NAMES), 0, sizeof(struct names));
    lua_rawsetp(L, LUA_REGISTRYINDEX, &NAMES);
}
