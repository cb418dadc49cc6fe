#include "core/script/guard.h"

#include <lauxlib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ALARM (SIGRTMIN + 1)

enum { SECOND = 1000000000, GRACE = 2000000 };

struct dv_guarded_block {
    LIST_ENTRY(dv_guarded_block) link;
};

/* With malloc's own header and rounding. */
enum { BLOCK_COST = sizeof(struct dv_guarded_block) + 16 };

static _Thread_local struct dv_guard *volatile on_duty;

static void *resize(struct dv_guard *guard, void *old, size_t old_size, size_t size) {
    size_t had = old ? old_size + BLOCK_COST : 0, others = guard->used - had;
    if (size > (old ? old_size : 0) && (size > guard->most || others + size > guard->most))
        return NULL;
    struct dv_guarded_block *block = old ? (struct dv_guarded_block *)old - 1 : NULL;
    if (block)
        LIST_REMOVE(block, link);
    if (size == 0) {
        free(block);
        guard->used = others;
        return NULL;
    }
    struct dv_guarded_block *moved = realloc(block, sizeof *block + size);
    if (moved) {
        block = moved;
        guard->used = others + size + BLOCK_COST;
    }
    if (block)
        LIST_INSERT_HEAD(&guard->blocks, block, link);
    return moved ? moved + 1 : NULL;
}

void *dv_guard_resize(void *opaque, void *old, size_t old_size, size_t size) {
    struct dv_guard *guard = opaque;
    guard->shelter++;
    atomic_signal_fence(memory_order_seq_cst);
    void *moved = resize(guard, old, old_size, size);
    atomic_signal_fence(memory_order_seq_cst);
    guard->shelter--;
    return moved;
}

/* It fires at every instruction from now on, so `pcall` cannot carry on past it. */
static void stop(lua_State *L, lua_Debug *frame) {
    struct dv_guard *guard = on_duty;
    for (int level = 0; !guard->place[0] && lua_getstack(L, level, frame); level++) {
        /* A script's chunk is named with "=", and the product's own with "@". */
        if (lua_getinfo(L, "Sl", frame) && frame->source[0] == '=' && frame->currentline > 0)
            snprintf(guard->place, sizeof guard->place, "%s:%d", frame->short_src,
                     frame->currentline);
    }
    lua_pushnil(L);
    lua_error(L);
}

/* Outside a shelter the thread is in Lua's own code, or in a function of libc that it calls for
 * strings and numbers. None of those holds a lock. */
static void on_alarm(int number) {
    (void)number;
    struct dv_guard *guard = on_duty;
    if (!guard)
        return;
    if (guard->alarms++ == 0)
        lua_sethook(guard->running, stop, LUA_MASKCOUNT, 1);
    else if (guard->shelter == 0)
        siglongjmp(guard->escape, 1);
}

static void install_handler(void) {
    /* With NODEFER a jump leaves the mask as it was, so none need be saved for each call. */
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART | SA_NODEFER};
    sigaction(ALARM, &action, NULL);
}

bool dv_guard_open(struct dv_guard *guard) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, ALARM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);

    *guard = (struct dv_guard){.most = SIZE_MAX};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = ALARM};
    event._sigev_un._tid = gettid();
    return timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &guard->timer) == 0;
}

void dv_guard_close(struct dv_guard *guard) {
    timer_delete(guard->timer);
    for (struct dv_guarded_block *block = LIST_FIRST(&guard->blocks), *next; block; block = next) {
        next = LIST_NEXT(block, link);
        free(block);
    }
    LIST_INIT(&guard->blocks);
    guard->used = 0;
}

int dv_guard_resume(struct dv_guard *guard, lua_State *coroutine, int arguments, int *results) {
    if (guard->time_left <= 0)
        return DV_GUARD_OUT_OF_TIME;
    struct itimerspec timing = {.it_value = {guard->time_left / SECOND, guard->time_left % SECOND},
                                .it_interval = {0, GRACE}};
    volatile int status = DV_GUARD_OUT_OF_TIME;
    guard->running = coroutine;
    if (sigsetjmp(guard->escape, 0) == 0) {
        on_duty = guard;
        timer_settime(guard->timer, 0, &timing, NULL);
        status = lua_resume(coroutine, NULL, arguments, results);
    }
    on_duty = NULL;
    timer_settime(guard->timer, 0, &(struct itimerspec){0}, &timing);
    guard->time_left = timing.it_value.tv_sec * SECOND + timing.it_value.tv_nsec;
    return guard->alarms > 0 ? DV_GUARD_OUT_OF_TIME : status;
}
