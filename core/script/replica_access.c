/* core.replica: views, transactions, and running a Lua function as the write handler. */
#include "core/base/log.h"
#include "core/script/replica_types.h"

#define VIEW "core.View"
#define TXN "core.Txn"

struct view {
    struct dv_replica *replica; /* NULL once closed */
    struct dv_view view;
};

static struct dv_view *check_view(lua_State *L) {
    struct view *view = luaL_checkudata(L, 1, VIEW);
    luaL_argcheck(L, view->replica, 1, "the view is closed");
    return &view->view;
}

struct dv_txn *dv_check_txn(lua_State *L, int index) {
    struct dv_txn **txn = luaL_checkudata(L, index, TXN);
    luaL_argcheck(L, *txn, index, "the write is over");
    return *txn;
}

void dv_check_txn_sound(lua_State *L, const struct dv_txn *txn) {
    struct dv_error err;
    if (!dv_txn_sound(txn, &err))
        luaL_error(L, "%s", err.message);
}

static void check_reads(lua_State *L, const struct dv_view *view) {
    struct dv_error err;
    if (!dv_db_check(view->db, view->failure, &err))
        luaL_error(L, "%s", err.message);
}

static struct dv_slice check_key(lua_State *L, int index) {
    struct dv_slice key = dv_check_slice(L, index);
    luaL_argcheck(L, key.len > 0 && key.data[0] != 0, index, "must start with a table's byte");
    return key;
}

static int get(lua_State *L, struct dv_view *view) {
    struct dv_slice value;
    if (dv_view_get(view, check_key(L, 2), &value)) {
        dv_push_slice(L, value);
    } else {
        check_reads(L, view);
        lua_pushnil(L);
    }
    return 1;
}

static int scan(lua_State *L, struct dv_view *view) {
    struct dv_scan scan = {.prefix = check_key(L, 2), .reverse = lua_toboolean(L, 5)};
    scan.from.data = luaL_optlstring(L, 3, "", &scan.from.len);
    lua_Integer limit = luaL_optinteger(L, 4, LUA_MAXINTEGER);
    lua_newtable(L);
    lua_newtable(L);
    for (lua_Integer count = 0; count < limit && dv_scan_next(view, &scan);) {
        dv_push_slice(L, scan.key);
        lua_rawseti(L, -3, ++count);
        dv_push_slice(L, scan.value);
        lua_rawseti(L, -2, count);
    }
    dv_scan_stop(view);
    check_reads(L, view);
    return 2;
}

static int push_number(lua_State *L, const struct dv_view *view, uint64_t number) {
    check_reads(L, view);
    lua_pushinteger(L, (lua_Integer)number);
    return 1;
}

static int count_keys(lua_State *L, struct dv_view *view) {
    struct dv_scan scan = {.prefix = check_key(L, 2), .reverse = true};
    scan.from.data = luaL_optlstring(L, 3, "", &scan.from.len);
    uint64_t count = 0;
    while (dv_scan_next(view, &scan))
        count++;
    dv_scan_stop(view);
    return push_number(L, view, count);
}

static int view_count(lua_State *L) {
    return count_keys(L, check_view(L));
}

static int view_get(lua_State *L) {
    return get(L, check_view(L));
}

static int view_scan(lua_State *L) {
    return scan(L, check_view(L));
}

static int view_index(lua_State *L) {
    struct dv_view *view = check_view(L);
    struct dv_applied applied;
    struct dv_error err;
    if (!dv_store_applied(view, &applied, &err))
        return luaL_error(L, "%s", err.message);
    return push_number(L, view, dv_state_index(applied));
}

static int view_table_index(lua_State *L) {
    struct dv_view *view = check_view(L);
    lua_Integer table = luaL_checkinteger(L, 2);
    luaL_argcheck(L, table >= 1 && table <= 255, 2, "a table is from 1 to 255");
    return push_number(L, view, dv_store_table_index(view, (uint8_t)table));
}

static int view_format(lua_State *L) {
    struct dv_view *view = check_view(L);
    return push_number(L, view, dv_store_format(view));
}

static int view_digest(lua_State *L) {
    struct dv_view *view = check_view(L);
    unsigned char digest[DV_DIGEST_SIZE];
    dv_store_digest(view, digest);
    check_reads(L, view);
    struct dv_buf *hex = dv_scratch(L, 0);
    for (size_t i = 0; i < sizeof digest; i++)
        dv_buf_printf(hex, "%02x", digest[i]);
    dv_push_slice(L, dv_buf_slice(hex));
    return 1;
}

static int view_close(lua_State *L) {
    struct view *view = luaL_checkudata(L, 1, VIEW);
    if (view->replica) {
        dv_replica_end_view(view->replica, &view->view);
        dv_replica_release(view->replica);
        view->replica = NULL;
    }
    return 0;
}

static int replica_view(lua_State *L) {
    struct dv_replica *replica = dv_check_replica(L, 1);
    struct view *view = dv_class_new(L, VIEW, sizeof *view);
    struct dv_error err;
    if (!dv_replica_view(replica, &view->view, &err))
        return luaL_error(L, "%s", err.message);
    view->replica = dv_replica_retain(replica);
    return 1;
}

static int txn_get(lua_State *L) {
    return get(L, &dv_check_txn(L, 1)->view);
}

static int txn_scan(lua_State *L) {
    return scan(L, &dv_check_txn(L, 1)->view);
}

static int txn_count(lua_State *L) {
    return count_keys(L, &dv_check_txn(L, 1)->view);
}

static int txn_put(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    dv_txn_put(txn, check_key(L, 2), dv_check_slice(L, 3));
    dv_check_txn_sound(L, txn);
    return 0;
}

static int txn_delete(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    dv_txn_delete(txn, check_key(L, 2));
    dv_check_txn_sound(L, txn);
    return 0;
}

static int txn_index(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    return push_number(L, &txn->view, dv_state_index(txn->applied) + 1);
}

static int txn_table_index(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    lua_Integer table = luaL_checkinteger(L, 2);
    luaL_argcheck(L, table >= 1 && table <= 255, 2, "a table is from 1 to 255");
    uint64_t index = txn->table_indexes[table];
    return push_number(L, &txn->view,
                       index ? index : dv_store_table_index(&txn->view, (uint8_t)table));
}

static int txn_size(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    return push_number(L, &txn->view, dv_txn_size(txn));
}

static int txn_format(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    return push_number(L, &txn->view, dv_store_format(&txn->view));
}

static int txn_raise_format(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    dv_txn_raise_format(txn, (uint64_t)luaL_checkinteger(L, 2));
    dv_check_txn_sound(L, txn);
    return 0;
}

/* The stack of serve_writes, on which handlers run. */
enum { SLOT_HANDLER = 2, SLOT_TXN, SLOT_TRACEBACK };

struct call {
    struct dv_slice request;
    struct dv_buf *reply;
    bool accepted;
};

/* Protected, since even pushing the request can raise. Arguments: the call, handler, txn. */
static int call_handler(lua_State *L) {
    struct call *call = lua_touserdata(L, 1);
    dv_push_slice(L, call->request);
    lua_call(L, 2, 2);
    if (!lua_isnil(L, -1) && lua_type(L, -1) != LUA_TSTRING)
        return luaL_error(L, "a write's reply must be a string, not a %s", luaL_typename(L, -1));
    size_t len = 0;
    const char *reply = lua_tolstring(L, -1, &len);
    dv_buf_append(call->reply, reply, len);
    call->accepted = lua_toboolean(L, -2);
    return 0;
}

static bool handle(void *context, struct dv_txn *txn, struct dv_slice request,
                   struct dv_buf *reply) {
    lua_State *L = context;
    struct dv_txn **shared = lua_touserdata(L, SLOT_TXN);
    struct call call = {.request = request, .reply = reply};
    lua_pushcfunction(L, call_handler);
    lua_pushlightuserdata(L, &call);
    lua_pushvalue(L, SLOT_HANDLER);
    lua_pushvalue(L, SLOT_TXN);
    *shared = txn;
    int status = lua_pcall(L, 3, 0, SLOT_TRACEBACK);
    *shared = NULL;
    if (status == LUA_OK)
        return call.accepted;

    /* The caller gets the message, and the log its traceback too. */
    const char *text = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "unknown error";
    const char *traceback = strstr(text, "\nstack traceback:");
    dv_buf_append(reply, text, traceback ? (size_t)(traceback - text) : strlen(text));
    struct dv_log_field field = {DV_SLICE("error"), dv_slice_of(text)};
    dv_log_fields(DV_LOG_ERROR, "lua", DV_SLICE("write handler failed"), &field, 1);
    lua_pop(L, 1);
    return false;
}

static int replica_serve_writes(lua_State *L) {
    struct dv_replica *replica = dv_check_replica(L, 1);
    luaL_checktype(L, SLOT_HANDLER, LUA_TFUNCTION);
    lua_settop(L, SLOT_HANDLER);
    dv_class_new(L, TXN, sizeof(struct dv_txn *));
    lua_pushcfunction(L, dv_traceback);
    if (!dv_replica_serve(replica, handle, L))
        return luaL_error(L, "the replica has a writer already");
    return 0;
}

void dv_open_replica_access(lua_State *L) {
    static const luaL_Reg view_methods[] = {
        {"get", view_get},
        {"scan", view_scan},
        {"count", view_count},
        {"index", view_index},
        {"table_index", view_table_index},
        {"format", view_format},
        {"digest", view_digest},
        {"close", view_close},
        {"__close", view_close},
        {"__gc", view_close},
        {NULL, NULL},
    };
    static const luaL_Reg txn_methods[] = {
        {"get", txn_get},
        {"scan", txn_scan},
        {"count", txn_count},
        {"put", txn_put},
        {"delete", txn_delete},
        {"index", txn_index},
        {"size", txn_size},
        {"format", txn_format},
        {"raise_format", txn_raise_format},
        {"table_index", txn_table_index},
        {NULL, NULL},
    };
    static const luaL_Reg replica_methods[] = {
        {"view", replica_view}, {"serve_writes", replica_serve_writes}, {NULL, NULL}};
    dv_class_define(L, VIEW, view_methods);
    dv_class_define(L, TXN, txn_methods);
    luaL_getmetatable(L, DV_REPLICA_CLASS);
    luaL_setfuncs(L, replica_methods, 0);
    lua_pop(L, 1);
}
