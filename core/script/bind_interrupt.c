/* core.interrupt: Ctrl-C for code that a user typed, whether it waits or computes. */
#include "core/script/host.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#define SETTINGS "core.interrupt"

enum { INSTRUCTIONS_BETWEEN_CHECKS = 1000 };

static volatile sig_atomic_t pending, alarm_fd = -1;

static void on_signal(int number) {
    int saved = errno;
    char byte = (char)number;
    if (!pending) /* so the pipe cannot fill */
        pending = write(alarm_fd, &byte, 1) == 1;
    errno = saved;
}

static void on_count(lua_State *L, lua_Debug *where) {
    if (!pending)
        return;
    /* From now on every instruction is checked, so a `pcall` in a loop cannot keep the error. */
    lua_sethook(L, on_count, LUA_MASKCOUNT, 1);
    lua_getinfo(L, "S", where);
    lua_getfield(L, LUA_REGISTRYINDEX, SETTINGS);
    for (int i = 2; lua_rawgeti(L, -1, i) == LUA_TSTRING; i++) {
        size_t length = 0;
        const char *spared = lua_tolstring(L, -1, &length);
        if (strncmp(where->source, spared, length) == 0)
            return;
        lua_pop(L, 1);
    }
    lua_rawgeti(L, -2, 1);
    lua_error(L);
}

static int interrupt_catch(lua_State *L) {
    alarm_fd = (int)luaL_checkinteger(L, 1);
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, 2);
    lua_setfield(L, LUA_REGISTRYINDEX, SETTINGS);
    struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    return 0;
}

static int interrupt_watch(lua_State *L) {
    lua_sethook(L, on_count, LUA_MASKCOUNT, INSTRUCTIONS_BETWEEN_CHECKS);
    return 0;
}

static int interrupt_take(lua_State *L) {
    lua_pushboolean(L, pending);
    pending = 0;
    return 1;
}

int luaopen_core_interrupt(lua_State *L) {
    static const luaL_Reg functions[] = {{"catch", interrupt_catch},
                                         {"watch", interrupt_watch},
                                         {"take", interrupt_take},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
