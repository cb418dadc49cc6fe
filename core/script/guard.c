#include "core/script/guard.h"

#include "core/script/sampler.h"

#include <lauxlib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ALARM (SIGRTMIN + 1)

enum { SECOND = 1000000000, GRACE = 2000000, WATCH = 100000 };

struct dv_guarded_block {
    LIST_ENTRY(dv_guarded_block) link;
};

/* With malloc's own header and rounding. */
enum { BLOCK_COST = sizeof(struct dv_guarded_block) + 16 };

static _Thread_local struct dv_guard *volatile on_duty;

/* Setting a timer costs a fifth of a short call. So one is left WATCHING, for the kernel's next
 * tick, through any number of calls, and only a call that it finds running is then COUNTED. */
enum { STOPPED, WATCHING, COUNTING };
static _Thread_local volatile sig_atomic_t timing;
static _Thread_local timer_t timer;
static _Thread_local int guards_open;

static void watch(void) {
    timing = WATCHING;
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, WATCH}}, NULL);
}

static void count_down(const struct dv_guard *guard) {
    struct itimerspec left = {.it_value = {guard->time_left / SECOND, guard->time_left % SECOND},
                              .it_interval = {0, GRACE}};
    timer_settime(timer, 0, &left, NULL);
    timing = COUNTING;
}

/* Each call's arguments are the next one's garbage, so the same few sizes come and go. */
enum { STEP = 16, MOST_SPARE = 256 * 1024 };

static size_t class_of(size_t size) {
    return (size - 1) / STEP;
}

static void *take(struct dv_guard *guard, size_t size) {
    size_t class = class_of(size);
    if (class < DV_GUARD_CLASSES && guard->spare[class]) {
        void *kept = guard->spare[class];
        guard->spare[class] = *(void **)kept;
        guard->spare_bytes -= (class + 1) * STEP;
        return kept;
    }
    struct dv_guarded_block *block = malloc(sizeof *block + (class + 1) * STEP);
    if (!block)
        return NULL;
    LIST_INSERT_HEAD(&guard->blocks, block, link);
    return block + 1;
}

static void give_back(struct dv_guard *guard, void *old, size_t size) {
    size_t class = class_of(size);
    if (class < DV_GUARD_CLASSES && guard->spare_bytes < MOST_SPARE) {
        *(void **)old = guard->spare[class];
        guard->spare[class] = old;
        guard->spare_bytes += (class + 1) * STEP;
        return;
    }
    struct dv_guarded_block *block = (struct dv_guarded_block *)old - 1;
    LIST_REMOVE(block, link);
    free(block);
}

static void *resize(struct dv_guard *guard, void *old, size_t old_size, size_t size) {
    old_size = old ? old_size : 0; /* for a new object, Lua passes its type there */
    size_t others = guard->used - (old ? old_size + BLOCK_COST : 0);
    if (size > old_size && (size > guard->most || others + size > guard->most))
        return NULL;
    void *moved = size > 0 ? take(guard, size) : NULL;
    if (size > 0 && !moved)
        return NULL;
    if (old && moved)
        memcpy(moved, old, size < old_size ? size : old_size);
    if (old)
        give_back(guard, old, old_size);
    guard->used = others + (moved ? size + BLOCK_COST : 0);
    return moved;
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
    if (timing != COUNTING) {
        timing = STOPPED;
        if (guard)
            count_down(guard);
    } else if (!guard)
        return;
    else if (guard->alarms++ == 0)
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
    if (guards_open == 0 && timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return false;
    guards_open++;
    return true;
}

void dv_guard_close(struct dv_guard *guard) {
    if (--guards_open == 0) {
        timer_delete(timer);
        timing = STOPPED;
    }
    for (struct dv_guarded_block *block = LIST_FIRST(&guard->blocks), *next; block; block = next) {
        next = LIST_NEXT(block, link);
        free(block);
    }
    LIST_INIT(&guard->blocks);
}

int dv_guard_resume(struct dv_guard *guard, lua_State *coroutine, int arguments, int *results) {
    if (guard->time_left <= 0)
        return DV_GUARD_OUT_OF_TIME;
    volatile int status = DV_GUARD_OUT_OF_TIME;
    lua_State *const resumer = dv_running;
    dv_running = guard->running = coroutine;
    if (sigsetjmp(guard->escape, 0) == 0) {
        on_duty = guard;
        if (lua_status(coroutine) == LUA_YIELD) /* many short steps must add up */
            count_down(guard);
        else if (timing == STOPPED)
            watch();
        status = lua_resume(coroutine, NULL, arguments, results);
    }
    on_duty = NULL;
    dv_running = resumer;
    if (timing == COUNTING) {
        struct itimerspec left;
        timer_settime(timer, 0, &(struct itimerspec){0}, &left);
        guard->time_left = left.it_value.tv_sec * SECOND + left.it_value.tv_nsec;
        timing = STOPPED;
    }
    return guard->alarms > 0 ? DV_GUARD_OUT_OF_TIME : status;
}
