/* core.grpc: one unary gRPC call. */
#include "core/net/grpc.h"
#include "core/script/host.h"

#define CALL "core.GrpcCall"

static struct dv_grpc *check_call(lua_State *L) {
    struct dv_grpc *call = luaL_checkudata(L, 1, CALL);
    luaL_argcheck(L, call->session, 1, "the call is closed");
    return call;
}

static int grpc_call(lua_State *L) {
    struct dv_slice path = dv_check_slice(L, 1), request = dv_check_slice(L, 2);
    lua_Integer timeout_ms = luaL_checkinteger(L, 3) / 1000000;
    struct dv_grpc *call = dv_class_new(L, CALL, sizeof *call);
    struct dv_error err;
    return dv_grpc_start(call, path, request, timeout_ms, &err) ? 1 : dv_push_failure(L, &err);
}

static int call_output(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    if (!dv_grpc_output(check_call(L), out, &err))
        return dv_push_failure(L, &err);
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

static int call_feed(lua_State *L) {
    struct dv_grpc *call = check_call(L);
    struct dv_error err;
    if (!dv_grpc_feed(call, dv_check_slice(L, 2), &err))
        return dv_push_failure(L, &err);
    if (!call->closed)
        return 0;
    lua_pushinteger(L, call->status);
    dv_push_slice(L, call->status == 0 ? dv_grpc_reply(call) : dv_buf_slice(&call->message));
    return 2;
}

static int call_close(lua_State *L) {
    dv_grpc_free(luaL_checkudata(L, 1, CALL));
    return 0;
}

int luaopen_core_grpc(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"output", call_output}, {"feed", call_feed}, {"__close", call_close},
        {"__gc", call_close},    {NULL, NULL},
    };
    static const luaL_Reg functions[] = {{"call", grpc_call}, {NULL, NULL}};
    dv_class_define(L, CALL, methods);
    luaL_newlib(L, functions);
    return 1;
}
