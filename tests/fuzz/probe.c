/* The module fuzz.probe, which watches one input at a time: the branches that it takes in C and in
 * Lua, its processor time and its memory. If the process dies, the input is left in a file. */
#include "core/base/memory.h"
#include "core/script/sampler.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

/* An input that runs more lines than MOST_LINES is in a loop, and tracing would only slow it. */
enum { EDGES = 1 << 16, MOST_LINES = 100000 };

static union {
    uint8_t counts[EDGES];
    uint64_t words[EDGES / 8];
} taken;
static uint8_t ever_taken[EDGES]; /* a bit for each order of magnitude of an edge's count */
static uint32_t previous, lines;

static struct dv_slice input;
static char crash_path[PATH_MAX];

/* An input that outlasts one tick is slow, and the line that it was at is noted. */
enum { TICKS_A_SECOND = 5 };
static const struct timeval TICK = {.tv_usec = 1000000 / TICKS_A_SECOND};
static volatile sig_atomic_t ticks, most_ticks;
static char slow_place[LUA_IDSIZE + 16];

static struct {
    lua_Alloc resize;
    ptrdiff_t grown, limit;
} heap = {.limit = PTRDIFF_MAX};

UNCHECKED static void step_to(uintptr_t place) {
    uint32_t here = (uint32_t)(place * UINT64_C(0x9e3779b97f4a7c15) >> 48);
    uint8_t *count = &taken.counts[here ^ previous];
    *count += *count < UINT8_MAX;
    previous = here >> 1;
}

static void on_line(lua_State *L, lua_Debug *at) {
    if (++lines > MOST_LINES)
        return lua_sethook(L, NULL, 0, 0);
    lua_getinfo(L, "S", at);
    step_to((uintptr_t)at->source * 1024 + (uintptr_t)at->currentline);
}

UNCHECKED static int count_news(void) {
    int news = 0;
    for (size_t word = 0; word < EDGES / 8; word++) {
        for (size_t edge = word * 8; taken.words[word]; taken.counts[edge++] = 0) {
            unsigned count = taken.counts[edge];
            uint8_t bit = count ? 1U << (31 - __builtin_clz(count)) : 0;
            news += (bit & ~ever_taken[edge]) != 0;
            ever_taken[edge] |= bit;
        }
    }
    return news;
}

static void say(const char *text) {
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _exit(1);
}

[[gnu::noreturn]] static void die(const char *why) {
    int fd = input.data ? open(crash_path, O_WRONLY | O_CREAT | O_TRUNC, 0644) : -1;
    say(why);
    say(slow_place[0] ? ", and was slow at " : "");
    say(slow_place);
    if (fd >= 0 && write(fd, input.data, input.len) >= 0) {
        say("; the input is in ");
        say(crash_path);
    }
    say("\n");
    _exit(1);
}

static void note_place(lua_State *L, lua_Debug *at) {
    lua_sethook(L, NULL, 0, 0);
    lua_getinfo(L, "Sl", at);
    snprintf(slow_place, sizeof slow_place, "%s:%d", at->short_src, at->currentline);
}

static void on_signal(int number) {
    if (number != SIGVTALRM)
        die("it crashes");
    else if (++ticks > most_ticks)
        die("it takes too long");
    else if (ticks == 1 && dv_running)
        lua_sethook(dv_running, note_place, LUA_MASKCOUNT, 1);
}

static void *resize_within_limit(void *slabs, void *old, size_t old_size, size_t size) {
    heap.grown += (ptrdiff_t)size - (ptrdiff_t)(old ? old_size : 0);
    if (input.data && heap.grown > heap.limit)
        die("it takes too much memory");
    return heap.resize(slabs, old, old_size, size);
}

/* watch(crash_path, seconds, bytes) */
static int watch(lua_State *L) {
    snprintf(crash_path, sizeof crash_path, "%s", dv_check_text(L, 1));
    most_ticks = (int)luaL_checkinteger(L, 2) * TICKS_A_SECOND;
    heap.limit = luaL_checkinteger(L, 3);
    if (!heap.resize) {
        void *slabs;
        heap.resize = lua_getallocf(L, &slabs);
        lua_setallocf(L, resize_within_limit, slabs);
    }
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGVTALRM, &action, NULL);
    sigaction(SIGABRT, &action, NULL);
#ifndef __SANITIZE_ADDRESS__ /* which has a handler and a limit of its own */
    sigaction(SIGSEGV, &action, NULL);
    setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 30, 1 << 30});
#endif
    return 0;
}

/* begin(input, traced): the caller keeps the string until it calls finish. */
static int begin(lua_State *L) {
    input = dv_check_slice(L, 1);
    heap.grown = 0;
    previous = lines = 0;
    ticks = 0;
    slow_place[0] = '\0';
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){TICK, TICK}, NULL);
    if (lua_toboolean(L, 2))
        lua_sethook(L, on_line, LUA_MASKLINE, 0);
    return 0;
}

/* finish() gives the number of edges that no input had taken so often, and where it was slow. */
static int finish(lua_State *L) {
    lua_sethook(L, NULL, 0, 0);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    input = (struct dv_slice){0};
    lua_pushinteger(L, count_news());
    lua_pushstring(L, slow_place[0] ? slow_place : NULL);
    return 2;
}

int fuzz_open_probe(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"watch", watch}, {"begin", begin}, {"finish", finish}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

/* The compiler, the sanitizers and the linker look for these by their reserved names. */
void on_branch(void) __asm__("__sanitizer_cov_trace_pc");
const char *address_options(void) __asm__("__asan_default_options");
const char *undefined_options(void) __asm__("__ubsan_default_options");
void install_modules(lua_State *L) __asm__("__real_dv_modules_install");
void install_more_modules(lua_State *L) __asm__("__wrap_dv_modules_install");

UNCHECKED void on_branch(void) {
    step_to((uintptr_t)__builtin_return_address(0));
}

const char *address_options(void) {
    return "abort_on_error=1:hard_rss_limit_mb=2048:max_allocation_size_mb=512:"
           "quarantine_size_mb=16:malloc_context_size=2";
}

const char *undefined_options(void) {
    return "abort_on_error=1:print_stacktrace=1";
}

void install_more_modules(lua_State *L) {
    static const luaL_Reg modules[] = {
        {"fuzz.probe", fuzz_open_probe}, {"fuzz.native", fuzz_open_native}, {NULL, NULL}};
    install_modules(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    luaL_setfuncs(L, modules, 0);
    lua_pop(L, 1);
}
