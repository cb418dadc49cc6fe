/* core.file: open descriptors, for pipes, locks and trees that a task can write to. */
#include "core/base/clock.h"
#include "core/base/io.h"
#include "core/base/random.h"
#include "core/exec/spawn.h"
#include "core/exec/tree.h"
#include "core/script/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define FILE_CLASS "core.File"

enum { MAX_READ = 1 << 20 };

/* Made before the descriptor is, so that running out of memory cannot leak one. */
static int *new_file(lua_State *L) {
    int *fd = dv_class_new(L, FILE_CLASS, sizeof *fd);
    *fd = -1;
    return fd;
}

/* A closed file gives -1, which every system call refuses. */
static int check_fd(lua_State *L, int index) {
    return *(int *)luaL_checkudata(L, index, FILE_CLASS);
}

static int file_open(lua_State *L) {
    static const char *const MODES[] = {"read", "append", "directory", NULL};
    static const int FLAGS[] = {O_RDONLY, O_WRONLY | O_CREAT | O_APPEND, O_RDONLY | O_DIRECTORY};
    const char *path = dv_check_text(L, 1);
    int flags = FLAGS[luaL_checkoption(L, 2, "read", MODES)];
    int *fd = new_file(L);
    *fd = open(path, flags | O_CLOEXEC, 0644);
    return *fd >= 0 ? 1 : dv_push_errno(L, path);
}

static int file_pipe(lua_State *L) {
    bool writing = lua_toboolean(L, 1);
    int *reader = new_file(L), *writer = new_file(L), ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return dv_push_errno(L, "pipe");
    *reader = ends[0];
    *writer = ends[1];
    fcntl(writing ? *writer : *reader, F_SETFL, O_NONBLOCK);
    return 2;
}

/* The loop watches a descriptor for one task only, so the writer has its own. */
static int file_terminal(lua_State *L) {
    int *reader = new_file(L), *writer = new_file(L);
    char path[64];
    *reader = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (*reader < 0 || unlockpt(*reader) != 0 || ptsname_r(*reader, path, sizeof path) != 0 ||
        (*writer = fcntl(*reader, F_DUPFD_CLOEXEC, 0)) < 0)
        return dv_push_errno(L, "terminal");
    lua_pushstring(L, path);
    return 3;
}

/* A terminal or a pipe is opened anew: the shell shares the flags of the inherited descriptor. */
static int file_input(lua_State *L) {
    int *fd = new_file(L);
    char path[64];
    struct stat info;
    if (ttyname_r(STDIN_FILENO, path, sizeof path) == 0)
        *fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    else if (fstat(STDIN_FILENO, &info) == 0 && S_ISFIFO(info.st_mode))
        *fd = open("/proc/self/fd/0", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (*fd < 0)
        *fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return *fd >= 0 && fcntl(*fd, F_SETFL, O_NONBLOCK) == 0 ? 1
                                                            : dv_push_errno(L, "standard input");
}

/* The new file is finished through its descriptor, so nothing can be put in its place meanwhile. */
static int file_replace(lua_State *L) {
    int parent = check_fd(L, 1);
    const char *name = dv_check_text(L, 2);
    struct dv_slice content = dv_check_slice(L, 3);
    mode_t mode = (mode_t)luaL_checkinteger(L, 4);
    lua_Integer uid = luaL_optinteger(L, 5, -1), gid = luaL_optinteger(L, 6, -1);
    char temporary[DV_UUID_LENGTH + 2] = ".";
    dv_random_uuid(temporary + 1);
    int fd = openat(parent, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return dv_push_errno(L, name);
    bool placed = dv_write_all(fd, content.data, content.len) &&
                  fchown(fd, (uid_t)(uid < 0 ? -1 : uid), (gid_t)(gid < 0 ? -1 : gid)) == 0 &&
                  fchmod(fd, mode) == 0 && renameat(parent, temporary, parent, name) == 0;
    int code = errno;
    close(fd);
    if (!placed)
        unlinkat(parent, temporary, 0);
    errno = code;
    lua_pushboolean(L, placed);
    return placed ? 1 : dv_push_errno(L, name);
}

static int file_write(lua_State *L) {
    struct dv_slice data = dv_check_rest(L, 2);
    ssize_t written = write(check_fd(L, 1), data.data, data.len);
    if (written < 0)
        return dv_push_errno(L, "write");
    lua_pushinteger(L, written);
    return 1;
}

static int file_window(lua_State *L) {
    struct winsize size = {(unsigned short)luaL_optinteger(L, 2, 0),
                           (unsigned short)luaL_optinteger(L, 3, 0), 0, 0};
    if (ioctl(check_fd(L, 1), lua_isnoneornil(L, 2) ? TIOCGWINSZ : TIOCSWINSZ, &size) != 0)
        return dv_push_errno(L, "terminal size");
    lua_pushinteger(L, size.ws_row);
    lua_pushinteger(L, size.ws_col);
    return 2;
}

static int file_set_mode(lua_State *L) {
    struct termios old, wanted;
    int fd = check_fd(L, 1);
    if (tcgetattr(fd, &old) != 0)
        return dv_push_errno(L, "terminal mode");
    wanted = old;
    if (lua_isnoneornil(L, 2)) {
        cfmakeraw(&wanted);
    } else {
        struct dv_slice saved = dv_check_slice(L, 2);
        luaL_argcheck(L, saved.len == sizeof wanted, 2, "not a saved mode");
        memcpy(&wanted, saved.data, sizeof wanted);
    }
    if (tcsetattr(fd, TCSADRAIN, &wanted) != 0)
        return dv_push_errno(L, "terminal mode");
    lua_pushlstring(L, (const char *)&old, sizeof old);
    return 1;
}

static int file_memory(lua_State *L) {
    struct dv_slice content = dv_check_slice(L, 1);
    int *fd = new_file(L);
    *fd = dv_memory_file("text", content.data, content.len, false);
    return *fd >= 0 ? 1 : dv_push_errno(L, "memory file");
}

static int file_notifier(lua_State *L) {
    int *fd = new_file(L);
    *fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    return *fd >= 0 ? 1 : dv_push_errno(L, "inotify");
}

static int file_watch(lua_State *L) {
    char link[32];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", check_fd(L, 2));
    int watch = inotify_add_watch(check_fd(L, 1), link, IN_MODIFY | IN_CREATE | IN_ATTRIB);
    if (watch < 0)
        return dv_push_errno(L, "inotify");
    lua_pushinteger(L, watch);
    return 1;
}

static int file_unwatch(lua_State *L) {
    inotify_rm_watch(check_fd(L, 1), (int)luaL_checkinteger(L, 2));
    return 0;
}

static int file_fd(lua_State *L) {
    lua_pushinteger(L, check_fd(L, 1));
    return 1;
}

static int file_read(lua_State *L) {
    int fd = check_fd(L, 1);
    lua_Integer most = luaL_checkinteger(L, 2), offset = luaL_optinteger(L, 3, -1);
    luaL_argcheck(L, most > 0 && most <= MAX_READ, 2, "from 1 byte to 1 MiB");
    char *data = dv_buf_reserve(dv_scratch(L, 0), (size_t)most);
    ssize_t len = offset < 0 ? read(fd, data, (size_t)most) : pread(fd, data, (size_t)most, offset);
    if (len < 0)
        return dv_push_errno(L, "read");
    lua_pushlstring(L, data, (size_t)len);
    return 1;
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

static int file_stat(lua_State *L) {
    int fd = check_fd(L, 1);
    const char *name = lua_isnoneornil(L, 2) ? "" : dv_check_text(L, 2);
    luaL_argcheck(L, !strchr(name, '/') && strcmp(name, "..") != 0, 2, "must name an entry");
    struct stat info;
    if (fstatat(fd, name, &info, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0)
        return dv_push_errno(L, name);
    lua_createtable(L, 0, 4);
    set_integer(L, "mode", info.st_mode);
    set_integer(L, "size", info.st_size);
    set_integer(L, "links", (lua_Integer)info.st_nlink);
    set_integer(L, "owner", info.st_uid);
    set_integer(L, "group", info.st_gid);
    /* Unsigned, since a task can set a time that is out of range. */
    uint64_t modified = (uint64_t)info.st_mtim.tv_sec * DV_SECOND + info.st_mtim.tv_nsec;
    set_integer(L, "modified", (lua_Integer)modified);
    return 1;
}

static int file_beneath(lua_State *L) {
    int root = check_fd(L, 1);
    const char *path = dv_check_text(L, 2);
    bool follow_links = lua_toboolean(L, 3);
    int *fd = new_file(L);
    *fd = dv_tree_open(root, path, follow_links);
    return *fd >= 0 ? 1 : dv_push_errno(L, path);
}

static int file_directory(lua_State *L) {
    int parent = check_fd(L, 1);
    const char *name = dv_check_text(L, 2);
    mode_t mode = (mode_t)luaL_checkinteger(L, 3);
    int *fd = new_file(L);
    *fd = dv_tree_make_directory(parent, name, mode);
    return *fd >= 0 ? 1 : dv_push_errno(L, name);
}

static int file_lock(lua_State *L) {
    lua_pushboolean(L, true);
    return flock(check_fd(L, 1), LOCK_EX | LOCK_NB) == 0 ? 1 : dv_push_errno(L, "lock");
}

static int file_close(lua_State *L) {
    dv_close_watched(L, 1, luaL_checkudata(L, 1, FILE_CLASS));
    return 0;
}

int luaopen_core_file(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"fd", file_fd},         {"read", file_read},
        {"write", file_write},   {"replace", file_replace},
        {"window", file_window}, {"set_mode", file_set_mode},
        {"stat", file_stat},     {"beneath", file_beneath},
        {"lock", file_lock},     {"directory", file_directory},
        {"watch", file_watch},   {"unwatch", file_unwatch},
        {"close", file_close},   {"__close", file_close},
        {"__gc", file_close},    {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"open", file_open},   {"pipe", file_pipe},     {"terminal", file_terminal},
        {"input", file_input}, {"memory", file_memory}, {"notifier", file_notifier},
        {NULL, NULL},
    };
    dv_class_define(L, FILE_CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
