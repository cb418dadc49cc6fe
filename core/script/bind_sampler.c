/* core.sampler: a profile of the process's Lua. */
#include "core/script/host.h"
#include "core/script/sampler.h"

#define PROFILE "core.Profile"

static int sampler_start(lua_State *L) {
    bool *open = dv_class_new(L, PROFILE, sizeof *open);
    *open = dv_sampler_start();
    return *open ? 1 : 0;
}

static int profile_take(lua_State *L) {
    luaL_argcheck(L, *(bool *)luaL_checkudata(L, 1, PROFILE), 1, "the profile is closed");
    struct dv_buf *lines = dv_scratch(L, 0);
    dv_sampler_take(lines);
    dv_push_slice(L, dv_buf_slice(lines));
    return 1;
}

static int profile_close(lua_State *L) {
    bool *open = luaL_checkudata(L, 1, PROFILE);
    if (*open)
        dv_sampler_stop();
    *open = false;
    return 0;
}

int luaopen_core_sampler(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"take", profile_take}, {"__close", profile_close}, {"__gc", profile_close}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"start", sampler_start}, {NULL, NULL}};
    dv_class_define(L, PROFILE, methods);
    luaL_newlib(L, functions);
    lua_pushinteger(L, (lua_Integer)DV_SAMPLE_MICROSECONDS * 1000);
    lua_setfield(L, -2, "PERIOD");
    return 1;
}
