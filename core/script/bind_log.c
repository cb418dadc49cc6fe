/* core.log: the process's log. */
#include "core/base/log.h"
#include "core/script/host.h"

#include <errno.h>

enum { MOST_FIELDS = 16 };

static enum dv_log_level check_level(lua_State *L, int index) {
    static const char *const names[] = {"trace", "debug", "info", "warn", "error", "off", NULL};
    return (enum dv_log_level)luaL_checkoption(L, index, NULL, names);
}

static int log_configure(lua_State *L) {
    dv_log_configure(check_level(L, 1), lua_toboolean(L, 2), (int)luaL_checkinteger(L, 3));
    return 0;
}

static int log_to_file(lua_State *L) {
    struct dv_log_rotation rotation = {luaL_checkinteger(L, 2), luaL_checkinteger(L, 3),
                                       luaL_checkinteger(L, 4)};
    const char *path = luaL_optstring(L, 1, NULL);
    errno = dv_log_to_file(path, rotation);
    return luaL_fileresult(L, errno == 0, path);
}

static int log_to_syslog(lua_State *L) {
    dv_log_to_syslog((int)luaL_checkinteger(L, 1) << 3);
    return 0;
}

static int log_tap(lua_State *L) {
    lua_pushboolean(
        L, dv_log_tap(check_level(L, 1), lua_toboolean(L, 2), (int)luaL_checkinteger(L, 3)));
    return 1;
}

static int log_untap(lua_State *L) {
    dv_log_untap((int)luaL_checkinteger(L, 1));
    return 0;
}

static int log_enabled(lua_State *L) {
    lua_pushboolean(L, dv_log_enabled(check_level(L, 1)));
    return 1;
}

static int log_write(lua_State *L) {
    enum dv_log_level level = check_level(L, 1);
    if (!dv_log_enabled(level))
        return 0;
    const char *module = luaL_checkstring(L, 2);
    struct dv_slice message = dv_check_slice(L, 3);
    struct dv_log_field fields[MOST_FIELDS];
    size_t count = 0;
    int top = lua_gettop(L);
    luaL_checkstack(L, MOST_FIELDS + 2, NULL);
    for (int at = 4; at < top && count < MOST_FIELDS; at += 2, count++) {
        fields[count].name = dv_check_slice(L, at);
        fields[count].value.data = luaL_tolstring(L, at + 1, &fields[count].value.len);
    }
    dv_log_fields(level, module, message, fields, count);
    return 0;
}

int luaopen_core_log(lua_State *L) {
    static const luaL_Reg functions[] = {{"configure", log_configure}, {"to_file", log_to_file},
                                         {"to_syslog", log_to_syslog}, {"tap", log_tap},
                                         {"untap", log_untap},         {"enabled", log_enabled},
                                         {"write", log_write},         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
