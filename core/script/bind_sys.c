/* core.sys: clocks, randomness and facts about this process and machine. */
#include "core/base/clock.h"
#include "core/base/random.h"
#include "core/script/host.h"
#include "core/script/modules.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { ROOMY_FILE_TABLE = 4096 };

static void set_text(lua_State *L, const char *name, const char *value) {
    lua_pushstring(L, value);
    lua_setfield(L, -2, name);
}

static int sys_now(lua_State *L) {
    lua_pushinteger(L, dv_clock_wall());
    return 1;
}

static int sys_steady(lua_State *L) {
    lua_pushinteger(L, dv_clock_steady());
    return 1;
}

static int sys_uuid(lua_State *L) {
    char id[DV_UUID_LENGTH];
    dv_random_uuid(id);
    lua_pushlstring(L, id, sizeof id);
    return 1;
}

static int sys_random(lua_State *L) {
    lua_Integer len = luaL_checkinteger(L, 1);
    char bytes[256];
    luaL_argcheck(L, len >= 0 && len <= (lua_Integer)sizeof bytes, 1, "at most 256 bytes");
    dv_random(bytes, (size_t)len);
    lua_pushlstring(L, bytes, (size_t)len);
    return 1;
}

static int sys_environ(lua_State *L) {
    lua_newtable(L);
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals)
            continue;
        lua_pushlstring(L, *entry, (size_t)(equals - *entry));
        lua_pushstring(L, equals + 1);
        lua_rawset(L, -3);
    }
    return 1;
}

static int sys_uname(lua_State *L) {
    struct utsname names;
    uname(&names);
    lua_createtable(L, 0, 4);
    set_text(L, "system", names.sysname);
    set_text(L, "host", names.nodename);
    set_text(L, "release", names.release);
    set_text(L, "machine", names.machine);
    return 1;
}

static int sys_pid(lua_State *L) {
    lua_pushinteger(L, getpid());
    return 1;
}

static int sys_uid(lua_State *L) {
    lua_pushinteger(L, geteuid());
    return 1;
}

static int sys_cpus(lua_State *L) {
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    lua_pushinteger(L, known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN));
    return 1;
}

static int sys_isatty(lua_State *L) {
    lua_pushboolean(L, isatty((int)luaL_checkinteger(L, 1)));
    return 1;
}

static int sys_terminal_size(lua_State *L) {
    struct winsize size;
    if (ioctl((int)luaL_checkinteger(L, 1), TIOCGWINSZ, &size) != 0 || size.ws_col == 0)
        return 0;
    lua_pushinteger(L, size.ws_col);
    lua_pushinteger(L, size.ws_row);
    return 2;
}

static _Atomic rlim_t first_file_limit;

static int sys_first_file_limit(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)first_file_limit);
    return 1;
}

static int sys_raise_file_limit(lua_State *L) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    lua_pushinteger(L, (lua_Integer)limit.rlim_cur);
    if (first_file_limit == 0)
        first_file_limit = limit.rlim_cur;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    /* Once there are threads, each doubling of the descriptor table stalls the caller for an RCU
     * grace period, which is tens of milliseconds. Growing it first costs nothing. */
    int high = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, ROOMY_FILE_TABLE - 1);
    if (high >= 0)
        close(high);
    return 1;
}

static int sys_trim(lua_State *L) {
    lua_gc(L, LUA_GCCOLLECT);
    dv_slabs_trim(&dv_host_of(L)->heap);
    dv_buf_free(dv_scratch(L, 0));
    dv_buf_free(dv_scratch(L, 1));
    dv_modules_trim();
    malloc_trim(0);
    return 0;
}

static int sys_interfaces(lua_State *L) {
    uv_interface_address_t *found = NULL;
    int count = 0;
    int status = uv_interface_addresses(&found, &count);
    if (status != 0)
        return dv_push_uv_failure(L, "listing network interfaces", status);
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        const uv_interface_address_t *each = &found[i];
        bool v6 = each->address.address4.sin_family == AF_INET6;
        const unsigned char *mask = v6 ? each->netmask.netmask6.sin6_addr.s6_addr
                                       : (const unsigned char *)&each->netmask.netmask4.sin_addr;
        int bits = 0;
        for (int at = 0; at < (v6 ? 16 : 4); at++)
            bits += __builtin_popcount(mask[at]);
        char address[INET6_ADDRSTRLEN];
        uv_ip_name((const struct sockaddr *)&each->address, address, sizeof address);
        lua_createtable(L, 0, 5);
        set_text(L, "name", each->name);
        set_text(L, "address", address);
        set_text(L, "family", v6 ? "ipv6" : "ipv4");
        lua_pushinteger(L, bits);
        lua_setfield(L, -2, "bits");
        lua_pushboolean(L, each->is_internal);
        lua_setfield(L, -2, "loopback");
        lua_rawseti(L, -2, i + 1);
    }
    uv_free_interface_addresses(found, count);
    return 1;
}

static void push_signals(lua_State *L) {
    lua_createtable(L, 0, 32);
    for (int number = 1; number < 32; number++) {
        lua_pushfstring(L, "SIG%s", sigabbrev_np(number));
        lua_pushinteger(L, number);
        lua_rawset(L, -3);
    }
}

int luaopen_core_sys(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"now", sys_now},
        {"steady", sys_steady},
        {"uuid", sys_uuid},
        {"random", sys_random},
        {"environ", sys_environ},
        {"uname", sys_uname},
        {"pid", sys_pid},
        {"uid", sys_uid},
        {"cpus", sys_cpus},
        {"isatty", sys_isatty},
        {"terminal_size", sys_terminal_size},
        {"raise_file_limit", sys_raise_file_limit},
        {"first_file_limit", sys_first_file_limit},
        {"trim", sys_trim},
        {"interfaces", sys_interfaces},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    set_text(L, "version", DV_VERSION);
    push_signals(L);
    lua_setfield(L, -2, "signals");
    return 1;
}
