#include "core/script/host.h"

#include "core/base/log.h"
#include "core/script/modules.h"
#include "core/script/sampler.h"

#include <errno.h>
#include <lualib.h>

/* Most of a heap is code and schemas that never die, and most garbage is one request's. Collecting
 * the young alone, and often, keeps their memory in the processor's cache. */
enum { YOUNG_PERCENT = 10 };

struct entry {
    const char *module;
    const struct dv_slice *arguments;
    size_t count;
};

static void log_error(lua_State *L, const char *what) {
    const char *text = lua_tostring(L, -1);
    struct dv_log_field field = {DV_SLICE("error"), dv_slice_of(text ? text : "unknown")};
    dv_log_fields(DV_LOG_ERROR, "lua", dv_slice_of(what), &field, 1);
    lua_pop(L, 1);
}

static int on_panic(lua_State *L) {
    log_error(L, "an error was raised outside any task");
    return 0;
}

static int enter(lua_State *L) {
    const struct entry *entry = lua_touserdata(L, 1);
    luaL_openlibs(L);
    dv_sampler_prepare(L);
    dv_modules_install(L);
    luaL_checkstack(L, (int)entry->count + 4, "too many arguments");
    lua_getglobal(L, "require");
    lua_pushliteral(L, "async");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "main");
    lua_pushstring(L, entry->module);
    for (size_t i = 0; i < entry->count; i++)
        dv_push_slice(L, entry->arguments[i]);
    lua_call(L, (int)entry->count + 1, 1);
    return 1;
}

int dv_host_run(const char *module, const struct dv_slice *arguments, size_t count) {
    struct dv_host host = {0};
    int status = uv_loop_init(&host.loop);
    if (status != 0 || !(host.L = lua_newstate(dv_slabs_resize, &host.heap))) {
        dv_log(DV_LOG_ERROR, "lua", "cannot start %s: %s", module,
               uv_strerror(status ? status : UV_ENOMEM));
        return 1;
    }
    lua_atpanic(host.L, on_panic);
    lua_gc(host.L, LUA_GCGEN, YOUNG_PERCENT, 0);
    host.loop.data = &host;
    host.mailbox = dv_mailbox_open(&host.loop);
    *(struct dv_host **)lua_getextraspace(host.L) = &host;

    dv_running = host.L;
    lua_pushcfunction(host.L, dv_traceback);
    lua_pushcfunction(host.L, enter);
    lua_pushlightuserdata(host.L, &(struct entry){module, arguments, count});
    if (lua_pcall(host.L, 1, 1, 1) == LUA_OK) {
        status = (int)lua_tointeger(host.L, -1);
    } else {
        log_error(host.L, module);
        status = 1;
    }

    dv_running = NULL;

    /* Finalizers close every handle that is left, and the loop then runs their close callbacks. */
    lua_close(host.L);
    host.L = NULL;
    dv_mailbox_close(host.mailbox);
    uv_run(&host.loop, UV_RUN_DEFAULT);
    uv_loop_close(&host.loop);
    dv_slabs_free(&host.heap);
    dv_buf_free(&host.scratch[0]);
    dv_buf_free(&host.scratch[1]);
    return status;
}

int dv_traceback(lua_State *L) {
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

int dv_callback_keep(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TFUNCTION);
    lua_pushvalue(L, index);
    return luaL_ref(L, LUA_REGISTRYINDEX);
}

void dv_callback_drop(struct dv_host *host, int *callback) {
    if (host->L)
        luaL_unref(host->L, LUA_REGISTRYINDEX, *callback);
    *callback = LUA_NOREF;
}

lua_State *dv_callback_push(struct dv_host *host, int callback) {
    lua_pushcfunction(host->L, dv_traceback);
    lua_rawgeti(host->L, LUA_REGISTRYINDEX, callback);
    return host->L;
}

void dv_callback_run(struct dv_host *host, int count) {
    if (lua_pcall(host->L, count, 0, -count - 2) != LUA_OK)
        log_error(host->L, "callback failed");
    lua_pop(host->L, 1);
}

struct dv_buf *dv_scratch(lua_State *L, int which) {
    struct dv_buf *buf = &dv_host_of(L)->scratch[which];
    dv_buf_reset(buf);
    return buf;
}

struct dv_slice dv_check_rest(lua_State *L, int index) {
    struct dv_slice whole = dv_check_slice(L, index);
    size_t used = (size_t)luaL_optinteger(L, index + 1, 0);
    luaL_argcheck(L, used <= whole.len, index + 1, "beyond the string");
    return (struct dv_slice){whole.data + used, whole.len - used};
}

const char *dv_check_text(lua_State *L, int index) {
    struct dv_slice text = dv_check_slice(L, index);
    luaL_argcheck(L, strlen(text.data) == text.len, index, "contains a NUL byte");
    return text.data;
}

int dv_push_failure(lua_State *L, const struct dv_error *err) {
    lua_pushnil(L);
    lua_pushstring(L, err->message);
    if (err->code == 0)
        return 2;
    lua_pushstring(L, strerrorname_np(err->code));
    return 3;
}

int dv_push_errno(lua_State *L, const char *subject) {
    struct dv_error err;
    dv_fail_errno(&err, "%s", subject);
    return dv_push_failure(L, &err);
}

int dv_push_uv_failure(lua_State *L, const char *subject, int status) {
    char name[32], text[128];
    lua_pushnil(L);
    lua_pushfstring(L, "%s: %s", subject, uv_strerror_r(status, text, sizeof text));
    lua_pushstring(L, uv_err_name_r(status, name, sizeof name));
    return 3;
}

lua_Integer dv_field_integer(lua_State *L, int index, const char *name, lua_Integer fallback) {
    int valid = 1;
    if (lua_getfield(L, index, name) != LUA_TNIL)
        fallback = lua_tointegerx(L, -1, &valid);
    if (!valid)
        luaL_error(L, "field '%s' must be an integer", name);
    lua_pop(L, 1);
    return fallback;
}

const char *dv_field_text(lua_State *L, int index, const char *name, const char *fallback) {
    int type = lua_getfield(L, index, name);
    if (type != LUA_TNIL) {
        size_t len = 0;
        fallback = type == LUA_TSTRING ? lua_tolstring(L, -1, &len) : NULL;
        if (!fallback || strlen(fallback) != len)
            luaL_error(L, "field '%s' must be a string with no NUL byte", name);
    }
    lua_pop(L, 1);
    return fallback;
}

bool dv_field_boolean(lua_State *L, int index, const char *name) {
    lua_getfield(L, index, name);
    bool value = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return value;
}

void dv_class_define(lua_State *L, const char *name, const luaL_Reg *methods) {
    if (luaL_newmetatable(L, name)) {
        lua_pushvalue(L, -1);
        lua_setfield(L, -2, "__index");
        luaL_setfuncs(L, methods, 0);
    }
    lua_pop(L, 1);
}

void *dv_class_new(lua_State *L, const char *name, size_t size) {
    void *instance = lua_newuserdatauv(L, size, 1);
    memset(instance, 0, size);
    luaL_setmetatable(L, name);
    return instance;
}
