/* sampler.h - a sampling profiler for every Lua state of the process, sandboxes included.
 *
 * A timer on the process's processor time signals whichever thread is running. The handler only
 * sets a hook, which writes down the stack at the next instruction, call or return. So a C function
 * is named too, and nothing is paid while no profile is being taken. */
#pragma once
#include "core/base/buf.h"

#include <lua.h>
#include <stdbool.h>

enum { DV_SAMPLE_MICROSECONDS = 4000 };

/* The coroutine that this thread is running, or NULL. Whoever resumes one sets and restores it. */
extern _Thread_local lua_State *volatile dv_running;

/* Makes `coroutine.resume` of a new state keep dv_running. */
void dv_sampler_prepare(lua_State *L);

/* False if a profile is already being taken. */
[[nodiscard]] bool dv_sampler_start(void);
void dv_sampler_stop(void);

/* Appends the samples since the last call, as lines of "THREAD;OUTER;...;INNER COUNT". */
void dv_sampler_take(struct dv_buf *out);
