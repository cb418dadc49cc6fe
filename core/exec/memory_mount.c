#include "core/exec/memory_mount.h"

#include "core/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

static bool mount_on(int place, uint64_t size) {
    char path[32], options[64];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", place);
    (void)snprintf(options, sizeof options, "noswap,mode=777,size=%" PRIu64, size);
    unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;
    /* Linux knows noswap from 6.4, and not in a user namespace. */
    return mount("tmpfs", path, "tmpfs", flags, options) == 0 ||
           (errno == EINVAL && mount("tmpfs", path, "tmpfs", flags, strchr(options, ',') + 1) == 0);
}

bool dv_memory_mount(int parent, const char *name, uint64_t size) {
    int place = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (place < 0)
        return false;
    struct stat outer, inner;
    bool mounted = fstat(parent, &outer) == 0 && fstat(place, &inner) == 0 &&
                   (outer.st_dev != inner.st_dev || mount_on(place, size));
    dv_close_quietly(place);
    return mounted;
}

bool dv_memory_unmount(const char *path) {
    return umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
}
