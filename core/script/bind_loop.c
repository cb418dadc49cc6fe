/* core.loop: timers, signals and descriptor readiness on the state's event loop. */
#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/script/host.h"

#include <unistd.h>

#define WAITER "core.Waiter"

/* An open waiter anchors its userdata, which holds the callback, so that only closing ends it. */
struct waiter {
    union {
        uv_handle_t handle;
        uv_timer_t timer;
        uv_signal_t signal;
        uv_poll_t poll;
    };
    struct waiter **owner;
    int anchor;
};

static void release(uv_handle_t *handle) {
    free(handle);
}

static void close_waiter(struct waiter *waiter) {
    *waiter->owner = NULL;
    dv_callback_drop(waiter->handle.loop->data, &waiter->anchor);
    uv_close(&waiter->handle, release);
}

static void fire(struct waiter *waiter, bool last) {
    struct dv_host *host = waiter->handle.loop->data;
    lua_State *L = dv_callback_push(host, waiter->anchor);
    lua_getiuservalue(L, -1, 1);
    if (last)
        close_waiter(waiter);
    lua_remove(L, -2);
    dv_callback_run(host, 0);
}

/* Pushes the userdata. The caller initialises the handle at once. */
static struct waiter *new_waiter(lua_State *L, int callback) {
    luaL_checktype(L, callback, LUA_TFUNCTION);
    struct waiter **owner = dv_class_new(L, WAITER, sizeof *owner);
    lua_pushvalue(L, callback);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, -1);
    int anchor = luaL_ref(L, LUA_REGISTRYINDEX);
    *owner = dv_alloc(1, sizeof **owner);
    (*owner)->owner = owner;
    (*owner)->anchor = anchor;
    return *owner;
}

static int waiter_close(lua_State *L) {
    struct waiter **owner = luaL_checkudata(L, 1, WAITER);
    if (*owner)
        close_waiter(*owner);
    return 0;
}

static void on_timer(uv_timer_t *timer) {
    fire((struct waiter *)timer, true);
}

static int loop_timer(lua_State *L) {
    lua_Integer delay = luaL_checkinteger(L, 1);
    struct waiter *waiter = new_waiter(L, 2);
    uv_loop_t *loop = &dv_host_of(L)->loop;
    uv_timer_init(loop, &waiter->timer);
    /* libuv counts whole milliseconds from a cached time: round up, so as never to fire early. */
    uv_update_time(loop);
    uv_timer_start(&waiter->timer, on_timer, delay > 0 ? (uint64_t)delay / DV_MILLISECOND + 2 : 0,
                   0);
    return 1;
}

static void on_signal(uv_signal_t *signal, int number) {
    (void)number;
    fire((struct waiter *)signal, false);
}

static int loop_signal(lua_State *L) {
    int number = (int)luaL_checkinteger(L, 1);
    struct waiter *waiter = new_waiter(L, 2);
    uv_signal_init(&dv_host_of(L)->loop, &waiter->signal);
    int status = uv_signal_start(&waiter->signal, on_signal, number);
    if (status == 0)
        return 1;
    close_waiter(waiter);
    return dv_push_uv_failure(L, "signal", status);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events; /* the read or write that follows reports any error */
    fire((struct waiter *)poll, true);
}

void dv_close_watched(lua_State *L, int index, int *fd) {
    if (lua_getiuservalue(L, index, 1) == LUA_TUSERDATA) {
        struct waiter **owner = lua_touserdata(L, -1);
        if (*owner)
            close_waiter(*owner);
    }
    lua_pop(L, 1);
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* The source's user value is its latest waiter, for dv_close_watched. */
static int loop_ready(lua_State *L) {
    luaL_checktype(L, 1, LUA_TUSERDATA);
    luaL_argexpected(L, luaL_callmeta(L, 1, "fd"), 1, "a file or a process");
    int fd = (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    int writing = luaL_checkoption(L, 2, NULL, (const char *const[]){"read", "write", NULL});
    struct waiter *waiter = new_waiter(L, 3);
    int status = uv_poll_init(&dv_host_of(L)->loop, &waiter->poll, fd);
    if (status != 0) {
        *waiter->owner = NULL;
        dv_callback_drop(dv_host_of(L), &waiter->anchor);
        free(waiter);
        return dv_push_uv_failure(L, "poll", status);
    }
    uv_poll_start(&waiter->poll, writing ? UV_WRITABLE : UV_READABLE, on_ready);
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, 1, 1);
    return 1;
}

static int loop_step(lua_State *L) {
    struct dv_host *host = dv_host_of(L);
    luaL_argcheck(L, L == host->L, 1, "only the main coroutine runs the loop");
    lua_pushboolean(L, uv_run(&host->loop, lua_toboolean(L, 1) ? UV_RUN_ONCE : UV_RUN_NOWAIT));
    return 1;
}

static int loop_interrupt(lua_State *L) {
    uv_stop(&dv_host_of(L)->loop);
    return 0;
}

int luaopen_core_loop(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"close", waiter_close}, {"__close", waiter_close}, {"__gc", waiter_close}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"timer", loop_timer}, {"signal", loop_signal},       {"ready", loop_ready},
        {"step", loop_step},   {"interrupt", loop_interrupt}, {NULL, NULL},
    };
    dv_class_define(L, WAITER, methods);
    luaL_newlib(L, functions);
    return 1;
}
