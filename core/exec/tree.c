#include "core/exec/tree.h"

#include "core/base/io.h"
#include "core/base/random.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_DEPTH = 32, MAX_TRIES = 8 };

static int open_beneath(int root, const char *path, unsigned flags, unsigned resolve) {
    struct open_how how = {.flags = flags | O_CLOEXEC,
                           .resolve = resolve | RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
    /* A rename anywhere on the machine can make the kernel unsure of a "..". */
    for (int tries = 1;; tries++) {
        int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
        if (fd >= 0 || errno != EAGAIN || tries == MAX_TRIES)
            return fd;
    }
}

int dv_tree_open(int root, const char *path, bool follow_links) {
    int place = open_beneath(root, path, O_PATH, follow_links ? 0 : RESOLVE_NO_SYMLINKS);
    struct stat info;
    if (place < 0 || fstat(place, &info) != 0 || !(S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)))
        return place;
    char link[32];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", place);
    int fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    dv_close_quietly(place);
    return fd;
}

int dv_tree_make_directory(int parent, const char *name, mode_t mode) {
    if (strchr(name, '/')) {
        errno = EINVAL;
        return -1;
    }
    bool made = mkdirat(parent, name, mode) == 0;
    if (!made && errno != EEXIST)
        return -1;
    int fd = open_beneath(parent, name, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (fd >= 0 && made && fchmod(fd, mode) != 0) {
        dv_close_quietly(fd);
        return -1;
    }
    return fd;
}

struct removal {
    int root;
    bool lifted; /* a directory was moved into the root, which must be read again */
};

static bool empty_directory(struct removal *removal, int fd, int depth);

static int open_for_removal(int parent, const char *name) {
    unsigned flags = O_RDONLY | O_DIRECTORY, resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV;
    int fd = open_beneath(parent, name, flags, resolve);
    /* Only an agent without root is refused, and its tasks can do all that it can. */
    if (fd < 0 && errno == EACCES && fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) == 0)
        fd = open_beneath(parent, name, flags, resolve);
    if (fd >= 0)
        fchmod(fd, 0700);
    return fd;
}

static bool remove_entry(struct removal *removal, int parent, const char *name, int depth) {
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    int fd = errno == EISDIR ? open_for_removal(parent, name) : -1;
    if (fd < 0)
        return false;
    if (depth < MAX_DEPTH)
        return empty_directory(removal, fd, depth + 1) && unlinkat(parent, name, AT_REMOVEDIR) == 0;
    /* Going deeper would let a task exhaust the stack or the descriptors. */
    close(fd);
    char lifted[DV_UUID_LENGTH + 1] = {0};
    dv_random_uuid(lifted);
    removal->lifted = true;
    return renameat(parent, name, removal->root, lifted) == 0;
}

/* Closes `fd`. Carries on past a failure, and leaves the first one in errno. What someone else
 * removes meanwhile is no failure. */
static bool empty_directory(struct removal *removal, int fd, int depth) {
    DIR *directory = fdopendir(fd);
    if (!directory) {
        dv_close_quietly(fd);
        return false;
    }
    int code = 0;
    for (struct dirent *entry; (entry = readdir(directory));) {
        bool dots = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
        if (!dots && !remove_entry(removal, fd, entry->d_name, depth) && errno != ENOENT &&
            code == 0)
            code = errno;
    }
    closedir(directory);
    errno = code;
    return code == 0;
}

bool dv_tree_remove(const char *path, struct dv_error *err) {
    struct removal removal = {open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), true};
    if (removal.root < 0)
        return errno == ENOENT || dv_fail_errno(err, "cannot remove %s", path);
    bool emptied = true;
    while (emptied && removal.lifted) {
        removal.lifted = false;
        int fd = open_for_removal(removal.root, ".");
        emptied = fd >= 0 && empty_directory(&removal, fd, 0);
    }
    dv_close_quietly(removal.root);
    if ((emptied && rmdir(path) == 0) || errno == ENOENT)
        return true;
    return dv_fail_errno(err, "cannot remove %s%s", path,
                         errno == EXDEV ? ", in which something is mounted" : "");
}
