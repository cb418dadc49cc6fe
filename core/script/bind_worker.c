/* core.worker: for a process of its own that handles what has been downloaded. */
#include "core/exec/confine.h"
#include "core/exec/unpack.h"
#include "core/script/host.h"

#include <signal.h>

enum { MOST_ALLOWANCES = 256 };

static int worker_confine(lua_State *L) {
    struct dv_allowance allowances[MOST_ALLOWANCES];
    struct dv_confinement confinement = {
        .home = dv_check_text(L, 1),
        .uid = (uid_t)luaL_checkinteger(L, 2),
        .gid = (gid_t)luaL_checkinteger(L, 3),
        .limit_paths = lua_istable(L, 4),
        .allowances = allowances,
    };
    for (lua_pushnil(L); confinement.limit_paths && lua_next(L, 4); lua_pop(L, 1)) {
        luaL_argcheck(L, confinement.allowance_count < MOST_ALLOWANCES, 4, "too many paths");
        allowances[confinement.allowance_count++] =
            (struct dv_allowance){dv_check_text(L, -2), dv_check_text(L, -1)};
    }
    struct dv_error err;
    if (!dv_confine(&confinement, &err))
        return dv_push_failure(L, &err);
    lua_pushboolean(L, true);
    return 1;
}

static int worker_unpack(lua_State *L) {
    luaL_checktype(L, 3, LUA_TTABLE);
    struct dv_unpack request = {
        .source = dv_check_text(L, 1),
        .into = dv_check_text(L, 2),
        .single = dv_field_text(L, 3, "single", NULL),
        .most_bytes = dv_field_integer(L, 3, "most_bytes", 0),
        .most_files = dv_field_integer(L, 3, "most_files", 0),
    };
    struct dv_buf *owners = dv_scratch(L, 0);
    struct dv_error err;
    if (!dv_unpack(&request, owners, &err))
        return dv_push_failure(L, &err);
    dv_push_slice(L, dv_buf_slice(owners));
    return 1;
}

static int worker_kill_group(lua_State *L) {
    lua_Integer leader = luaL_checkinteger(L, 1);
    luaL_argcheck(L, leader > 1, 1, "not a process");
    kill((pid_t)-leader, (int)luaL_optinteger(L, 2, SIGKILL));
    return 0;
}

int luaopen_core_worker(lua_State *L) {
    static const luaL_Reg functions[] = {{"confine", worker_confine},
                                         {"unpack", worker_unpack},
                                         {"kill_group", worker_kill_group},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
