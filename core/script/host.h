/* host.h - one Lua state with its event loop, owned by one thread; and what bindings share.
 *
 * Lua raises errors with longjmp, so a binding must own no memory or lock while it calls anything
 * that can raise: check arguments first, and build results in dv_scratch() or in a userdata. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"
#include "core/base/mailbox.h"
#include "core/base/slabs.h"
#include "generated/build.h"

#include <lauxlib.h>
#include <lua.h>
#include <uv.h>

struct dv_host {
    lua_State *L; /* the main coroutine, on which callbacks run */
    struct dv_slabs heap;
    uv_loop_t loop;
    struct dv_mailbox *mailbox; /* how other threads reach this one */
    struct dv_buf scratch[2];
};

#define DV_DECLARE_BINDING(name) int luaopen_core_##name(lua_State *L);
DV_BINDINGS(DV_DECLARE_BINDING)

/* Runs `require(module)(arguments...)` as the first coroutine of a new state on this thread, until
 * it returns. The result is its exit status. */
int dv_host_run(const char *module, const struct dv_slice *arguments, size_t count);

static inline struct dv_host *dv_host_of(lua_State *L) {
    return *(struct dv_host **)lua_getextraspace(L);
}

/* Callbacks. A callback is held as a registry reference: */
int dv_callback_keep(lua_State *L, int index);
/* Forgets it and stores LUA_NOREF. Does nothing if that is already there. */
void dv_callback_drop(struct dv_host *host, int *callback);
/* Pushes it on host->L. Push `count` arguments after it, then call dv_callback_run. */
lua_State *dv_callback_push(struct dv_host *host, int callback);
/* An error is logged with its traceback, and goes no further. */
void dv_callback_run(struct dv_host *host, int count);

/* Closes the descriptor of the userdata at `index`, and first ends any `loop.ready` on it. A task
 * that was cancelled lets go only when it next runs, and by then the number may be another's. */
void dv_close_watched(lua_State *L, int index, int *fd);

/* A message handler for lua_pcall that adds a traceback. */
int dv_traceback(lua_State *L);

/* An empty buffer that the state owns, valid until Lua code next runs. `which` is 0 or 1. */
struct dv_buf *dv_scratch(lua_State *L, int which);

static inline struct dv_slice dv_check_slice(lua_State *L, int index) {
    struct dv_slice slice;
    slice.data = luaL_checklstring(L, index, &slice.len);
    return slice;
}

/* What is left of the string at `index` after the number of bytes given at `index + 1`. */
struct dv_slice dv_check_rest(lua_State *L, int index);

/* A string with no NUL inside, as paths and system calls need. */
const char *dv_check_text(lua_State *L, int index);

static inline void dv_push_slice(lua_State *L, struct dv_slice slice) {
    lua_pushlstring(L, slice.data, slice.len);
}

/* Pushes nil, the message and, if there is one, the errno's name; returns how many values. */
int dv_push_failure(lua_State *L, const struct dv_error *err);

/* The same for the current errno, or a libuv status, with `subject` in front. */
int dv_push_errno(lua_State *L, const char *subject);
int dv_push_uv_failure(lua_State *L, const char *subject, int status);

/* Fields of the table at `index`. A wrong type raises; nil gives the fallback. A string stays valid
 * while the table holds it. */
lua_Integer dv_field_integer(lua_State *L, int index, const char *name, lua_Integer fallback);
const char *dv_field_text(lua_State *L, int index, const char *name, const char *fallback);
bool dv_field_boolean(lua_State *L, int index, const char *name);

/* Registers a userdata class. `methods` may hold metamethods too. */
void dv_class_define(lua_State *L, const char *name, const luaL_Reg *methods);

/* Pushes a zeroed instance with one user value. */
void *dv_class_new(lua_State *L, const char *name, size_t size);
