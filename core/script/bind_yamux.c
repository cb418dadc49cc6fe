/* core.yamux: the stream multiplexer. */
#include "core/net/yamux.h"
#include "core/script/host.h"

#define SESSION "core.Yamux"

static struct dv_yamux *check_session(lua_State *L) {
    return luaL_checkudata(L, 1, SESSION);
}

static uint32_t check_id(lua_State *L) {
    return (uint32_t)luaL_checkinteger(L, 2);
}

static int yamux_session(lua_State *L) {
    bool dialled = lua_toboolean(L, 1);
    dv_yamux_init(dv_class_new(L, SESSION, sizeof(struct dv_yamux)), dialled);
    return 1;
}

static int session_next(lua_State *L) {
    static const char *const names[] = {"more",     "opened", "data",   "writable",
                                        "finished", "reset",  "invalid"};
    struct dv_slice input = dv_check_rest(L, 2);
    struct dv_error err;
    struct dv_yamux_event event = dv_yamux_next(check_session(L), &input, &err);
    lua_pushstring(L, names[event.kind]);
    lua_pushinteger(L, (lua_Integer)(lua_rawlen(L, 2) - input.len));
    lua_pushinteger(L, event.stream);
    dv_push_slice(L, event.kind == DV_YAMUX_INVALID ? dv_slice_of(err.message)
                     : event.kind == DV_YAMUX_DATA  ? event.data
                                                    : DV_SLICE(""));
    return 4;
}

static int session_open(lua_State *L) {
    uint32_t id = dv_yamux_open(check_session(L));
    lua_pushinteger(L, id);
    return id != 0;
}

static int session_send(lua_State *L) {
    size_t sent = dv_yamux_send(check_session(L), check_id(L), dv_check_rest(L, 3));
    lua_pushinteger(L, (lua_Integer)sent);
    return 1;
}

static int session_consumed(lua_State *L) {
    dv_yamux_consumed(check_session(L), check_id(L), (size_t)luaL_checkinteger(L, 3));
    return 0;
}

static int session_finish(lua_State *L) {
    dv_yamux_finish(check_session(L), check_id(L));
    return 0;
}

static int session_ping(lua_State *L) {
    dv_yamux_ping(check_session(L));
    return 0;
}

static int session_output(lua_State *L) {
    struct dv_buf *out = &check_session(L)->out;
    if (out->len == 0)
        return 0;
    dv_push_slice(L, dv_buf_slice(out));
    dv_buf_free(out);
    return 1;
}

static int session_collect(lua_State *L) {
    dv_yamux_free(check_session(L));
    return 0;
}

int luaopen_core_yamux(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"next", session_next},         {"open", session_open},     {"send", session_send},
        {"consumed", session_consumed}, {"finish", session_finish}, {"ping", session_ping},
        {"output", session_output},     {"__gc", session_collect},  {NULL, NULL},
    };
    static const luaL_Reg functions[] = {{"session", yamux_session}, {NULL, NULL}};
    dv_class_define(L, SESSION, methods);
    luaL_newlib(L, functions);
    return 1;
}
