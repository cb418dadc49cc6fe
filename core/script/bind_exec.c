/* core.exec: processes, and tasks under shims. */
#include "core/base/clock.h"
#include "core/exec/memory_mount.h"
#include "core/exec/run.h"
#include "core/script/host.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#define PROCESS "core.Process"

enum { MAX_GROUPS = 1024 };

/* Made before the process is, so that running out of memory cannot lose one. */
static struct dv_process *new_process(lua_State *L) {
    struct dv_process *process = dv_class_new(L, PROCESS, sizeof *process);
    process->pidfd = -1;
    return process;
}

static struct dv_process *check_process(lua_State *L) {
    return luaL_checkudata(L, 1, PROCESS);
}

static int process_pid(lua_State *L) {
    lua_pushinteger(L, check_process(L)->pid);
    return 1;
}

static int process_fd(lua_State *L) {
    lua_pushinteger(L, check_process(L)->pidfd);
    return 1;
}

static int process_signal(lua_State *L) {
    lua_pushboolean(L, dv_process_signal(check_process(L), (int)luaL_checkinteger(L, 2)));
    return 1;
}

static int process_signal_task(lua_State *L) {
    lua_Integer signal = luaL_checkinteger(L, 2), grace = luaL_optinteger(L, 3, -DV_MILLISECOND);
    lua_pushboolean(L, dv_run_signal(check_process(L), (int)signal, grace / DV_MILLISECOND));
    return 1;
}

static int process_reap(lua_State *L) {
    struct dv_exit exit;
    if (!dv_process_reap(check_process(L), &exit))
        return 0;
    lua_pushinteger(L, exit.code);
    lua_pushinteger(L, exit.signal);
    return 2;
}

static int process_close(lua_State *L) {
    dv_close_watched(L, 1, &check_process(L)->pidfd);
    return 0;
}

/* The array is left on the stack, and its strings stay in the options table. */
static char **field_strings(lua_State *L, const char *name) {
    if (lua_getfield(L, 1, name) == LUA_TNIL)
        return NULL;
    luaL_argcheck(L, lua_istable(L, -1), 1, "args and env must be lists");
    size_t count = lua_rawlen(L, -1);
    char **strings = lua_newuserdatauv(L, (count + 1) * sizeof *strings, 0);
    for (size_t i = 0; i < count; i++) {
        size_t len = 0;
        bool is_string = lua_rawgeti(L, -2, (lua_Integer)i + 1) == LUA_TSTRING;
        strings[i] = is_string ? (char *)lua_tolstring(L, -1, &len) : NULL;
        if (!strings[i] || strlen(strings[i]) != len)
            luaL_error(L, "%s[%d] must be a string with no NUL byte", name, (int)i + 1);
        lua_pop(L, 1);
    }
    strings[count] = NULL;
    return strings;
}

static int field_fd(lua_State *L, const char *name) {
    return (int)dv_field_integer(L, 1, name, -1);
}

static int exec_spawn(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    struct dv_spawn spawn = {
        .cwd = dv_field_text(L, 1, "cwd", NULL),
        .fds = {field_fd(L, "stdin"), field_fd(L, "stdout"), field_fd(L, "stderr")},
        .fd_count = 3,
        .terminal = dv_field_text(L, 1, "terminal", NULL),
        .own_session = dv_field_boolean(L, 1, "session"),
    };
    spawn.args = field_strings(L, "args");
    spawn.env = field_strings(L, "env");
    if (!spawn.args || !spawn.args[0])
        return luaL_argerror(L, 1, "args must name a program");
    spawn.program = spawn.args[0];
    struct dv_error err;
    return dv_spawn(&spawn, new_process(L), &err) ? 1 : dv_push_failure(L, &err);
}

static int exec_start_run(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    struct dv_run_start start = {
        .record = dv_field_text(L, 1, "record", ""),
        .label = dv_field_text(L, 1, "label", ""),
        .image_path = dv_field_text(L, 1, "image_path", ""),
        .log_dir = field_fd(L, "log_dir"),
        .ready = field_fd(L, "ready"),
        .spec = dv_check_slice(L, 2),
    };
    struct dv_error err;
    return dv_run_start(&start, new_process(L), &err) ? 1 : dv_push_failure(L, &err);
}

static int exec_visit_run(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    struct dv_run_visit visit = {
        .streams = {field_fd(L, "stdin"), field_fd(L, "stdout"), field_fd(L, "stderr")},
        .terminal = dv_field_text(L, 1, "terminal", NULL),
        .task = field_fd(L, "task"),
        .image_path = dv_field_text(L, 1, "image_path", ""),
        .spec = dv_check_slice(L, 2),
    };
    struct dv_error err;
    return dv_run_visit(&visit, new_process(L), &err) ? 1 : dv_push_failure(L, &err);
}

static int exec_mount_memory(lua_State *L) {
    const char *name = dv_check_text(L, 2);
    if (!dv_memory_mount((int)luaL_checkinteger(L, 1), name, (uint64_t)luaL_checkinteger(L, 3)))
        return dv_push_errno(L, name);
    lua_pushboolean(L, true);
    return 1;
}

static int exec_unmount(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    if (!dv_memory_unmount(path))
        return dv_push_errno(L, path);
    lua_pushboolean(L, true);
    return 1;
}

static int exec_open(lua_State *L) {
    pid_t pid = (pid_t)luaL_checkinteger(L, 1);
    return dv_process_open(pid, new_process(L)) ? 1 : dv_push_errno(L, "finding the process");
}

static int exec_find_run(lua_State *L) {
    static const char *const NAMES[] = {
        [DV_RUN_IDLE] = "idle", [DV_RUN_WATCHED] = "watched", [DV_RUN_CHANGING] = "changing"};
    const char *record = dv_check_text(L, 1);
    struct dv_process *handle = new_process(L), shim;
    enum dv_run_state state;
    struct dv_error err;
    if (!dv_run_find(record, &state, &shim, &err))
        return dv_push_failure(L, &err);
    if (state == DV_RUN_WATCHED)
        *handle = shim;
    lua_pushstring(L, NAMES[state]);
    lua_pushvalue(L, -2);
    if (state != DV_RUN_WATCHED)
        lua_pop(L, 1);
    return state == DV_RUN_WATCHED ? 2 : 1;
}

static int exec_sweep(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)dv_run_sweep((uint64_t)luaL_checkinteger(L, 1)));
    return 1;
}

static int exec_user(lua_State *L) {
    struct passwd entry, *found = NULL;
    char text[16384];
    errno = lua_isinteger(L, 1)
                ? getpwuid_r((uid_t)lua_tointeger(L, 1), &entry, text, sizeof text, &found)
                : getpwnam_r(dv_check_text(L, 1), &entry, text, sizeof text, &found);
    if (!found)
        return errno == 0 ? 0 : dv_push_errno(L, "looking up the user");
    gid_t groups[MAX_GROUPS];
    int count = MAX_GROUPS;
    if (getgrouplist(entry.pw_name, entry.pw_gid, groups, &count) < 0)
        count = MAX_GROUPS;

    lua_createtable(L, 0, 5);
    lua_pushstring(L, entry.pw_name);
    lua_setfield(L, -2, "name");
    lua_pushstring(L, entry.pw_dir);
    lua_setfield(L, -2, "home");
    lua_pushinteger(L, entry.pw_uid);
    lua_setfield(L, -2, "uid");
    lua_pushinteger(L, entry.pw_gid);
    lua_setfield(L, -2, "gid");
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        lua_pushinteger(L, groups[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "groups");
    return 1;
}

int luaopen_core_exec(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"pid", process_pid},
        {"fd", process_fd},
        {"signal", process_signal},
        {"signal_task", process_signal_task},
        {"reap", process_reap},
        {"close", process_close},
        {"__close", process_close},
        {"__gc", process_close},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"spawn", exec_spawn},
        {"start_run", exec_start_run},
        {"find_run", exec_find_run},
        {"visit_run", exec_visit_run},
        {"mount_memory", exec_mount_memory},
        {"unmount", exec_unmount},
        {"open", exec_open},
        {"sweep", exec_sweep},
        {"user", exec_user},
        {NULL, NULL},
    };
    dv_class_define(L, PROCESS, methods);
    luaL_newlib(L, functions);
    lua_pushinteger(L, sysconf(_SC_PAGESIZE));
    lua_setfield(L, -2, "page_size");
    return 1;
}
