#include "core/script/sampler.h"

#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/time.h>

enum { MOST_FRAMES = 64, MOST_NAME = 80, MOST_WAITING = 16 << 20 };

_Thread_local lua_State *volatile dv_running;
static _Thread_local atomic_int owed;

static atomic_bool sampling;
static atomic_int outside_lua, dropped;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dv_buf samples;

/* A name may be any key of a script's table. */
static void put_name(const char *name) {
    for (size_t i = 0; i < MOST_NAME && name[i]; i++)
        dv_buf_byte(&samples, name[i] == ';' || (unsigned char)name[i] < ' ' ? '_' : name[i]);
}

static void put_place(const lua_Debug *frame, int line) {
    put_name(frame->short_src);
    dv_buf_printf(&samples, ":%d", line);
}

static void put_stack(lua_State *L, int innermost, int count) {
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    put_name(thread);
    lua_Debug frame;
    int depth = innermost;
    while (depth < MOST_FRAMES && lua_getstack(L, depth, &frame))
        depth++;
    while (depth-- > innermost) {
        lua_getstack(L, depth, &frame);
        lua_getinfo(L, "Snl", &frame);
        dv_buf_byte(&samples, ';');
        put_name(frame.name ? frame.name : "function");
        dv_buf_text(&samples, " (");
        if (*frame.what == 'C')
            dv_buf_byte(&samples, 'C');
        else
            put_place(&frame, frame.linedefined);
        dv_buf_byte(&samples, ')');
        if (depth == innermost && frame.currentline > 0) {
            dv_buf_byte(&samples, ';');
            put_place(&frame, frame.currentline);
        }
    }
    dv_buf_printf(&samples, " %d\n", count);
}

static void on_hook(lua_State *L, lua_Debug *event) {
    /* A sandbox's alarm would set a hook of its own, or jump away with the lock held. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (lua_gethook(L) == on_hook)
        lua_sethook(L, NULL, 0, 0);
    int count = atomic_exchange(&owed, 0);
    pthread_mutex_lock(&lock);
    if (samples.len >= MOST_WAITING)
        dropped += count;
    else if (count > 0 && sampling) /* at a call, the time was the caller's */
        put_stack(L, event->event == LUA_HOOKCALL ? 1 : 0, count);
    pthread_mutex_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void on_tick(int number) {
    (void)number;
    lua_State *L = dv_running;
    if (!L) {
        outside_lua++;
    } else if (lua_gethook(L) && lua_gethook(L) != on_hook) {
        dropped++;
    } else {
        owed++;
        lua_sethook(L, on_hook, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
    }
}

/* Lua's own function returns the coroutine's errors, and raises none once its argument is right. */
static int tracked_resume(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTHREAD);
    dv_running = lua_tothread(L, 1);
    int count = lua_tocfunction(L, lua_upvalueindex(1))(L);
    dv_running = L;
    return count;
}

void dv_sampler_prepare(lua_State *L) {
    lua_getglobal(L, LUA_COLIBNAME);
    lua_getfield(L, -1, "resume");
    lua_pushcclosure(L, tracked_resume, 1);
    lua_setfield(L, -2, "resume");
    lua_pop(L, 1);
}

static void set_timer(int microseconds) {
    struct timeval period = {.tv_usec = microseconds};
    setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL);
}

bool dv_sampler_start(void) {
    if (atomic_exchange(&sampling, true))
        return false;
    outside_lua = dropped = 0;
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGPROF, &action, NULL);
    set_timer(DV_SAMPLE_MICROSECONDS);
    return true;
}

void dv_sampler_stop(void) {
    set_timer(0);
    pthread_mutex_lock(&lock);
    dv_buf_free(&samples);
    sampling = false;
    pthread_mutex_unlock(&lock);
}

static void put_count(struct dv_buf *out, const char *name, atomic_int *counter) {
    int count = atomic_exchange(counter, 0);
    if (count > 0)
        dv_buf_printf(out, "%s %d\n", name, count);
}

void dv_sampler_take(struct dv_buf *out) {
    pthread_mutex_lock(&lock);
    dv_buf_append(out, samples.data, samples.len);
    dv_buf_reset(&samples);
    pthread_mutex_unlock(&lock);
    put_count(out, "(threads without Lua)", &outside_lua);
    put_count(out, "(not recorded)", &dropped);
}
