/* core.netns: network namespaces that a mount keeps alive, so that they outlast the agent. */
#include "core/base/io.h"
#include "core/script/host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

struct creation {
    const char *path;
    int error;
};

static bool raise_loopback(void) {
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool up = ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
    dv_close_quietly(fd);
    return up;
}

/* On a thread that then ends, so that no other work can find itself in the namespace. */
static void *create_here(void *argument) {
    struct creation *creation = argument;
    if (unshare(CLONE_NEWNET) != 0 || !raise_loopback() ||
        mount("/proc/thread-self/ns/net", creation->path, "none", MS_BIND, NULL) != 0)
        creation->error = errno;
    return NULL;
}

static int netns_create(lua_State *L) {
    struct creation creation = {.path = dv_check_text(L, 1)};
    int fd = open(creation.path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0444);
    if (fd < 0)
        return dv_push_errno(L, creation.path);
    close(fd);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, create_here, &creation);
    if (error == 0) {
        pthread_join(thread, NULL);
        error = creation.error;
    }
    if (error != 0) {
        unlink(creation.path);
        errno = error;
        return dv_push_errno(L, creation.path);
    }
    lua_pushboolean(L, true);
    return 1;
}

static int netns_remove(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
    if (unlink(path) != 0 && errno != ENOENT)
        return dv_push_errno(L, path);
    lua_pushboolean(L, true);
    return 1;
}

static int netns_number(lua_State *L) {
    const char *path = dv_check_text(L, 1);
    struct statfs system;
    struct stat status;
    if (statfs(path, &system) == 0 && system.f_type == NSFS_MAGIC && stat(path, &status) == 0)
        lua_pushinteger(L, (lua_Integer)status.st_ino);
    else
        lua_pushnil(L);
    return 1;
}

int luaopen_core_netns(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"create", netns_create}, {"remove", netns_remove}, {"number", netns_number}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
