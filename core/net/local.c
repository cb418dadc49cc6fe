#include "core/net/local.h"

#include "core/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* The entry may have been swapped since it was bound, so it is pinned and looked at first. */
static bool give_access(int directory, const char *name, mode_t mode, uid_t owner) {
    int entry = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (entry < 0)
        return false;
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", entry);
    struct stat found;
    errno = ENOTSOCK;
    bool given = fstat(entry, &found) == 0 && S_ISSOCK(found.st_mode) && found.st_nlink == 1 &&
                 found.st_uid == geteuid() && chmod(path, mode) == 0 &&
                 (owner == (uid_t)-1 || chown(path, owner, (gid_t)-1) == 0);
    dv_close_quietly(entry);
    return given;
}

int dv_local_bind(int directory, const char *name, mode_t mode, uid_t owner) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof address.sun_path;
    if ((size_t)snprintf(address.sun_path, room, "/proc/self/fd/%d/%s", directory, name) >= room) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    (void)unlinkat(directory, name, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        give_access(directory, name, mode, owner))
        return fd;
    dv_close_quietly(fd);
    return -1;
}
