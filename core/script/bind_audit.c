/* core.audit: the one audit log of the process, which every thread may write to. */
#include "core/base/log_file.h"
#include "core/script/host.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define FILE_CLASS "core.AuditFile"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dv_log_file live = {.fd = -1};
static struct dv_buf settings;
static bool mid_line; /* the last write stopped short, so the next must start a line */
static int64_t last_edition;
static _Atomic int64_t edition; /* 0 while there is no log */

static void close_file(struct dv_log_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

static int file_close(lua_State *L) {
    close_file(luaL_checkudata(L, 1, FILE_CLASS));
    return 0;
}

static int audit_open(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    int mode = (int)luaL_checkinteger(L, 2);
    struct dv_log_rotation rotation = {luaL_checkinteger(L, 3), luaL_checkinteger(L, 4),
                                       luaL_checkinteger(L, 5)};
    struct dv_log_file *file = dv_class_new(L, FILE_CLASS, sizeof *file);
    *file = (struct dv_log_file){.fd = -1, .mode = mode};
    errno = dv_log_file_open(file, path, rotation);
    return errno ? dv_push_errno(L, path) : 1;
}

static int audit_use(lua_State *L) {
    struct dv_log_file none = {.fd = -1};
    struct dv_log_file *file = lua_isnoneornil(L, 1) ? &none : luaL_checkudata(L, 1, FILE_CLASS);
    struct dv_slice text = file == &none ? (struct dv_slice){"", 0} : dv_check_slice(L, 2);
    pthread_mutex_lock(&lock);
    close_file(&live);
    live = *file;
    file->fd = -1;
    settings.len = 0;
    dv_buf_append(&settings, text.data, text.len);
    edition = live.fd >= 0 ? ++last_edition : 0;
    pthread_mutex_unlock(&lock);
    return 0;
}

static int audit_edition(lua_State *L) {
    int64_t current = edition;
    if (current)
        lua_pushinteger(L, current);
    return current != 0;
}

static int audit_settings(lua_State *L) {
    /* Lua may raise, so it is given a copy once the lock is free. */
    struct dv_buf *copy = dv_scratch(L, 0);
    pthread_mutex_lock(&lock);
    dv_buf_append(copy, settings.data, settings.len);
    pthread_mutex_unlock(&lock);
    dv_push_slice(L, dv_buf_slice(copy));
    return 1;
}

/* Returns 0 or an errno. */
static int append(int fd, struct dv_slice text) {
    for (size_t done = 0; done < text.len;) {
        ssize_t wrote = write(fd, text.data + done, text.len - done);
        if (wrote < 0 && errno != EINTR)
            return errno;
        if (wrote > 0) {
            done += (size_t)wrote;
            mid_line = text.data[done - 1] != '\n';
        }
    }
    return 0;
}

static int audit_write(lua_State *L) {
    struct dv_slice line = dv_check_slice(L, 1);
    int problem = 0;
    pthread_mutex_lock(&lock);
    if (live.fd >= 0 && mid_line)
        problem = append(live.fd, (struct dv_slice){"\n", 1});
    if (live.fd >= 0 && !problem) {
        problem = append(dv_log_file_reserve(&live, line.len), line);
        /* A full disk must not rotate away the entries that it does hold. */
        live.size -= problem ? (int64_t)line.len : 0;
    }
    pthread_mutex_unlock(&lock);
    errno = problem;
    return luaL_fileresult(L, problem == 0, NULL);
}

int luaopen_core_audit(lua_State *L) {
    static const luaL_Reg methods[] = {{"__gc", file_close}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"open", audit_open},       {"use", audit_use},
                                         {"edition", audit_edition}, {"settings", audit_settings},
                                         {"write", audit_write},     {NULL, NULL}};
    dv_class_define(L, FILE_CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
