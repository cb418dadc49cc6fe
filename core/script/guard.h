/* guard.h - the limits on a Lua state that runs an operator's script: an allocator with a cap, and
 * a timer on the thread's processor time.
 *
 * When the time is up, a hook raises an error at the next instruction. What no hook reaches, such
 * as a pattern that backtracks, is left a moment later by a jump out of the signal handler. The
 * state may then be inconsistent, so it is never closed: the guard frees all its memory at once. */
#pragma once
#include <lua.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

enum { DV_GUARD_CLASSES = 128 };

/* It belongs to the thread that opened it, and may not be moved. */
struct dv_guard {
    LIST_HEAD(, dv_guarded_block) blocks;
    void *spare[DV_GUARD_CLASSES]; /* of those, freed ones that are kept for use again, by size */
    size_t spare_bytes;
    size_t used, most; /* bytes */
    int64_t time_left; /* nanoseconds */
    char place[96];    /* the script's line when the time ran out, or "" */

    lua_State *running;
    volatile sig_atomic_t alarms;
    volatile sig_atomic_t shelter; /* above 0, code is running that no jump may leave */
    sigjmp_buf escape;
};

enum { DV_GUARD_OUT_OF_TIME = -1 };

/* False, with errno set, if there is no timer to be had. */
[[nodiscard]] bool dv_guard_open(struct dv_guard *guard);

/* Frees every state that was made with dv_guard_resize. */
void dv_guard_close(struct dv_guard *guard);

/* A lua_Alloc, whose first argument is the guard. */
void *dv_guard_resize(void *opaque, void *old, size_t old_size, size_t size);

/* As lua_resume, within `time_left`, which it lessens. What a call runs before the kernel's next
 * tick is free. After DV_GUARD_OUT_OF_TIME the state may not
 * be touched again. A thread runs one guarded coroutine at a time. */
int dv_guard_resume(struct dv_guard *guard, lua_State *coroutine, int arguments, int *results);
