/* core.fs: the file system calls that Lua's own `io` and `os` lack. They block. */
#include "core/base/clock.h"
#include "core/script/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int push_result(lua_State *L, int status, const char *subject) {
    if (status != 0)
        return dv_push_errno(L, subject);
    lua_pushboolean(L, true);
    return 1;
}

static int push_path(lua_State *L, const char *path, const char *subject) {
    if (!path)
        return dv_push_errno(L, subject);
    lua_pushstring(L, path);
    return 1;
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

static int fs_stat(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    struct stat info;
    if (fstatat(AT_FDCWD, path, &info, lua_toboolean(L, 2) ? AT_SYMLINK_NOFOLLOW : 0) != 0)
        return dv_push_errno(L, path);
    lua_createtable(L, 0, 5);
    lua_pushstring(L, S_ISREG(info.st_mode)   ? "file"
                      : S_ISDIR(info.st_mode) ? "directory"
                      : S_ISLNK(info.st_mode) ? "link"
                                              : "other");
    lua_setfield(L, -2, "kind");
    set_integer(L, "size", info.st_size);
    set_integer(L, "mode", info.st_mode & 07777);
    set_integer(L, "owner", info.st_uid);
    set_integer(L, "modified", info.st_mtim.tv_sec * DV_SECOND + info.st_mtim.tv_nsec);
    return 1;
}

static int fs_list(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    struct dv_buf *names = dv_scratch(L, 0);
    DIR *directory = opendir(path);
    if (!directory)
        return dv_push_errno(L, path);
    for (struct dirent *entry; (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            dv_buf_append(names, entry->d_name, strlen(entry->d_name) + 1);
    closedir(directory);
    lua_newtable(L);
    lua_Integer count = 0;
    for (size_t at = 0; at < names->len; at += strlen(names->data + at) + 1) {
        lua_pushstring(L, names->data + at);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int fs_mkdir(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    return push_result(L, mkdir(path, (mode_t)luaL_optinteger(L, 2, 0755)), path);
}

static int fs_chmod(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    return push_result(L, chmod(path, (mode_t)luaL_checkinteger(L, 2)), path);
}

static int fs_symlink(lua_State *L) {
    const char *target = dv_check_text(L, 1), *path = dv_check_text(L, 2);
    return push_result(L, symlink(target, path), path);
}

static int fs_readlink(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    char target[PATH_MAX + 1] = {0};
    return push_path(L, readlink(path, target, PATH_MAX) < 0 ? NULL : target, path);
}

static int fs_chown(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    uid_t uid = (uid_t)luaL_checkinteger(L, 2);
    return push_result(L, lchown(path, uid, (gid_t)luaL_checkinteger(L, 3)), path);
}

static int fs_realpath(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    char resolved[PATH_MAX];
    return push_path(L, realpath(path, resolved), path);
}

static int fs_cwd(lua_State *L) {
    char path[PATH_MAX];
    return push_path(L, getcwd(path, sizeof path), "working directory");
}

static int fs_sync(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return dv_push_errno(L, path);
    int status = fsync(fd), code = errno;
    close(fd);
    errno = code;
    return push_result(L, status, path);
}

static int fs_write(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    struct dv_slice rest = dv_check_slice(L, 2);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, luaL_optinteger(L, 3, 0644));
    if (fd < 0)
        return dv_push_errno(L, path);
    while (rest.len > 0) {
        ssize_t written = write(fd, rest.data, rest.len);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0) {
            int code = errno;
            close(fd);
            errno = code;
            return dv_push_errno(L, path);
        }
        rest = (struct dv_slice){rest.data + written, rest.len - (size_t)written};
    }
    return push_result(L, close(fd), path);
}

int luaopen_core_fs(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"stat", fs_stat},   {"list", fs_list},         {"mkdir", fs_mkdir},
        {"chmod", fs_chmod}, {"symlink", fs_symlink},   {"readlink", fs_readlink},
        {"chown", fs_chown}, {"realpath", fs_realpath}, {"cwd", fs_cwd},
        {"sync", fs_sync},   {"write", fs_write},       {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
