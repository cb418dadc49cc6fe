/* core.sandbox: a Lua state of its own for an operator's script. Only copies of plain data pass in
 * and out. Each state raises errors only under its own pcall, so neither unwinds the other. */
#include "core/script/crossing.h"
#include "core/script/guard.h"
#include "core/script/values.h"

#include <lualib.h>

#define BOX "core.Sandbox"

/* What one question to the host may carry, so that answering it is quick. */
enum { MOST_QUESTION = 4 << 20 };

enum { YOUNG_PERCENT = 50 };

/* On the stack of the box's main thread. */
enum { ENTRY = 1, COROUTINE };

/* On the host's stack, during a step. */
enum { SELF = 1, ANSWERER, SHAPE, FIRST_VALUE };

struct box {
    struct dv_guard guard;
    lua_State *L, *coroutine, *host; /* L is NULL once it is closed */
    size_t memory;                   /* the budget of this call, with what it has been given */
    size_t most_result;
    bool open, waiting;
};

static struct box *box_of(lua_State *L) {
    return *(struct box **)lua_getextraspace(L);
}

static void close_box(struct box *box) {
    if (box->open)
        dv_guard_close(&box->guard);
    box->open = false;
    box->L = NULL;
}

/* In the box: returns the host's values from the index that it is given, and of its shape. */
static int receive(lua_State *L) {
    int first = (int)lua_tointeger(L, 1), shape = (int)lua_tointeger(L, 2);
    lua_settop(L, 0);
    dv_cross(box_of(L)->host, first, L, SIZE_MAX, shape);
    return lua_gettop(L);
}

/* In the host: calls the answerer with the question. */
static int answer(lua_State *host) {
    lua_State *L = lua_touserdata(host, 2);
    lua_pop(host, 1);
    dv_cross(L, 1, host, MOST_QUESTION, 0);
    lua_call(host, lua_gettop(host) - 1, LUA_MULTRET);
    return lua_gettop(host);
}

/* In the box: returns whether the host's answerer succeeded, and its results or its error. */
static int ask(lua_State *L) {
    struct box *box = box_of(L);
    lua_State *host = box->host;
    int top = lua_gettop(host);
    box->guard.shelter++;
    lua_pushcfunction(host, answer);
    lua_pushvalue(host, ANSWERER);
    lua_pushlightuserdata(host, L);
    bool answered = lua_pcall(host, 2, LUA_MULTRET, 0) == LUA_OK;
    lua_settop(L, 0);
    lua_pushboolean(L, answered);
    lua_pushcfunction(L, receive);
    lua_pushinteger(L, top + 1);
    int status = lua_pcall(L, 1, LUA_MULTRET, 0);
    lua_settop(host, top);
    box->guard.shelter--;
    return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int wait_for_host(lua_State *L) {
    return lua_yield(L, lua_gettop(L));
}

/* In the box: the name of the first parameter of a function in the script's own text. */
static int first_parameter(lua_State *L) {
    lua_Debug function;
    if (!lua_isfunction(L, 1))
        return 0;
    lua_settop(L, 1);
    const char *name = lua_getlocal(L, NULL, 1);
    lua_getinfo(L, ">S", &function);
    lua_pushstring(L, function.source[0] == '=' ? name : NULL);
    return 1;
}

/* In the box: runs the prelude, and returns the entry and a coroutine for it. */
static int boot(lua_State *L) {
    static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},
                                         {LUA_STRLIBNAME, luaopen_string},
                                         {LUA_TABLIBNAME, luaopen_table},
                                         {LUA_MATHLIBNAME, luaopen_math},
                                         {LUA_UTF8LIBNAME, luaopen_utf8}};
    const struct dv_slice *prelude = lua_touserdata(L, 1);
    for (size_t i = 0; i < DV_COUNT(libraries); i++)
        luaL_requiref(L, libraries[i].name, libraries[i].func, true);
    dv_crossing_prepare(L);
    lua_gc(L, LUA_GCGEN, YOUNG_PERCENT,
           0); /* a call's garbage is cleared without marking the rest */
    if (luaL_loadbufferx(L, prelude->data, prelude->len, "prelude", "b") != LUA_OK)
        return lua_error(L);
    lua_call(L, 0, 1);
    lua_pushcfunction(L, ask);
    lua_pushcfunction(L, wait_for_host);
    lua_pushcfunction(L, first_parameter);
    lua_call(L, 3, 1);
    lua_newthread(L);
    return 2;
}

static int sandbox_new(lua_State *host) {
    struct dv_slice prelude = dv_check_slice(host, 1);
    struct box *box = dv_class_new(host, BOX, sizeof *box);
    box->open = dv_guard_open(&box->guard);
    if (!box->open || !(box->L = lua_newstate(dv_guard_resize, &box->guard)))
        return dv_push_errno(host, "making a sandbox");
    *(struct box **)lua_getextraspace(box->L) = box;
    lua_pushcfunction(box->L, boot);
    lua_pushlightuserdata(box->L, &prelude);
    if (lua_pcall(box->L, 1, 2, 0) != LUA_OK)
        return luaL_error(host, "the prelude failed: %s", lua_tostring(box->L, -1));
    box->coroutine = lua_tothread(box->L, COROUTINE);
    return 1;
}

/* Closes the box, and returns the verdict and its detail. */
static int fail(lua_State *host, struct box *box, const char *verdict, const char *detail) {
    lua_pushstring(host, verdict);
    lua_pushfstring(host, "%s", detail);
    close_box(box);
    return 2;
}

/* Puts the host's values on the coroutine. Those that start a call do not count against the
 * script's memory; those that it has waited for do. */
static bool hand_in(struct box *box) {
    size_t before = box->guard.used;
    box->guard.most = SIZE_MAX;
    lua_pushcfunction(box->L, receive);
    lua_pushinteger(box->L, FIRST_VALUE);
    lua_pushinteger(box->L, lua_istable(box->host, SHAPE) ? SHAPE : 0);
    if (lua_pcall(box->L, 2, LUA_MULTRET, 0) != LUA_OK)
        return false;
    int count = lua_gettop(box->L) - COROUTINE;
    if (!lua_checkstack(box->coroutine, count))
        return false;
    lua_xmove(box->L, box->coroutine, count);
    box->memory += !box->waiting && box->guard.used > before ? box->guard.used - before : 0;
    box->guard.most = box->memory;
    return true;
}

/* In the host: returns what the coroutine returned or yielded. */
static int collect(lua_State *host) {
    const struct box *box = lua_touserdata(host, 1);
    int count = (int)lua_tointeger(host, 2);
    lua_settop(host, 0);
    dv_cross(box->coroutine, lua_gettop(box->coroutine) - count + 1, host, box->most_result, 0);
    return count;
}

static int step(lua_State *host, struct box *box) {
    int count = lua_gettop(host) - SHAPE, results = 0;
    luaL_checkany(host, SHAPE);
    box->host = host;
    bool handed = hand_in(box);
    lua_settop(host, ANSWERER);
    if (!handed)
        return fail(host, box, "error", "its input could not be copied");
    int status = dv_guard_resume(&box->guard, box->coroutine, count, &results);
    if (status == DV_GUARD_OUT_OF_TIME)
        return fail(host, box, "time", box->guard.place);
    if (status == LUA_ERRMEM)
        return fail(host, box, "memory", "");
    if (status != LUA_OK && status != LUA_YIELD)
        return fail(host, box, "error",
                    lua_type(box->coroutine, -1) == LUA_TSTRING ? lua_tostring(box->coroutine, -1)
                                                                : "an error that is not a string");
    box->waiting = status == LUA_YIELD;
    lua_pushstring(host, box->waiting ? "waiting" : "done");
    lua_pushcfunction(host, collect);
    lua_pushlightuserdata(host, box);
    lua_pushinteger(host, results);
    if (lua_pcall(host, 2, LUA_MULTRET, 0) != LUA_OK)
        return fail(host, box, "result", lua_tostring(host, -1));
    lua_pop(box->coroutine, results);
    return results + 1;
}

static struct box *check_box(lua_State *host, bool waiting) {
    struct box *box = luaL_checkudata(host, SELF, BOX);
    luaL_argcheck(host, box->L, SELF, "the sandbox is closed");
    luaL_argcheck(host, box->waiting == waiting, SELF, waiting ? "not waiting" : "waiting");
    return box;
}

static int box_budget(lua_State *host) {
    struct box *box = check_box(host, false);
    box->guard.time_left = luaL_checkinteger(host, 2);
    box->memory = box->most_result = (size_t)luaL_checkinteger(host, 3);
    return 0;
}

static int box_call(lua_State *host) {
    struct box *box = check_box(host, false);
    lua_pushvalue(box->L, ENTRY);
    lua_xmove(box->L, box->coroutine, 1);
    return step(host, box);
}

static int box_resume(lua_State *host) {
    return step(host, check_box(host, true));
}

static int box_close(lua_State *host) {
    close_box(luaL_checkudata(host, SELF, BOX));
    return 0;
}

int luaopen_core_sandbox(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"budget", box_budget}, {"call", box_call},  {"resume", box_resume},
        {"close", box_close},   {"__gc", box_close}, {NULL, NULL},
    };
    static const luaL_Reg functions[] = {{"new", sandbox_new}, {NULL, NULL}};
    dv_crossing_prepare(L);
    dv_class_define(L, BOX, methods);
    luaL_newlib(L, functions);
    return 1;
}
