#include "root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Descriptors are not closed here: all go when the task's program is executed. */

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* From the kernel's mount API, which musl does not declare. */
enum { CLONE_TREE = 1, WHOLE_TREE = 0x8000, BETWEEN_DESCRIPTORS = 0x44 };
enum { READ_ONLY = 1, NO_SETUID = 2, NO_DEVICES = 4 };
struct mount_change {
    uint64_t set, clear, propagation, user_namespace;
};

enum { PLAIN = MS_NOSUID | MS_NODEV | MS_NOEXEC, PATH_SIZE = 64, MOST_PROPAGATING = 64 };

static const struct {
    const char *target, *type;
    unsigned long flags;
    const char *options;
} SYSTEM_MOUNTS[] = {
    {"/proc", "proc", PLAIN, NULL},
    {"/sys", "sysfs", PLAIN | MS_RDONLY, NULL},
    {"/dev", "tmpfs", MS_NOSUID | MS_NOEXEC, "mode=755,size=64k"},
    {"/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=666,mode=620"},
    {"/dev/shm", "tmpfs", PLAIN, "mode=1777,size=64m"},
    {"/dev/mqueue", "mqueue", PLAIN, NULL},
};

static const struct {
    const char *name;
    unsigned major, minor;
} DEVICES[] = {{"null", 1, 3},   {"zero", 1, 5},    {"full", 1, 7},
               {"random", 1, 8}, {"urandom", 1, 9}, {"tty", 5, 0}};

static const char *const DEVICE_LINKS[][2] = {{"fd", "/proc/self/fd"},
                                              {"stdin", "/proc/self/fd/0"},
                                              {"stdout", "/proc/self/fd/1"},
                                              {"stderr", "/proc/self/fd/2"},
                                              {"ptmx", "pts/ptmx"}};

/* Through these, user 0 could change the machine without any capability. */
static const char *const GUARDED[] = {"proc/sys", "proc/sysrq-trigger", "proc/irq", "proc/bus",
                                      "proc/fs",  "proc/acpi",          "proc/scsi"};

static int open_place(int parent, const char *name, bool directory) {
    int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC | (directory ? O_DIRECTORY : 0);
    int fd = openat(parent, name, flags);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    int made = directory ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0644, 0);
    return made == 0 ? openat(parent, name, flags) : -1;
}

/* Makes what is missing of `path`. A file can be mounted on a link, which it then hides. */
static int mount_point(int root, const char *path, bool directory) {
    int place = root;
    for (path += strspn(path, "/"); *path && place >= 0;) {
        char name[NAME_MAX + 1] = {0};
        size_t length = strcspn(path, "/");
        memcpy(name, path, length < NAME_MAX ? length : NAME_MAX);
        errno = EINVAL;
        if (length > NAME_MAX || strcmp(name, "..") == 0)
            return -1;
        path += length + strspn(path + length, "/");
        place = open_place(place, name, directory || *path);
    }
    return place;
}

static bool mount_new(int root, const char *target, const char *type, unsigned long flags,
                      const char *options) {
    char path[PATH_SIZE];
    int place = mount_point(root, target, true);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", place);
    return place >= 0 && mount(type, path, type, flags, options) == 0;
}

static bool change_mount(int fd, unsigned reach, const struct mount_change *change) {
    return syscall(SYS_mount_setattr, fd, "", AT_EMPTY_PATH | reach, change, sizeof *change) == 0;
}

static bool restrict_mount(int fd, unsigned reach, uint64_t restrictions) {
    return change_mount(fd, reach, &(struct mount_change){.set = restrictions});
}

/* A copy of the mounts at `path`, attached nowhere yet. */
static int copy_tree(int directory, const char *path, bool writable) {
    int tree = (int)syscall(SYS_open_tree, directory, path, CLONE_TREE | WHOLE_TREE | O_CLOEXEC);
    uint64_t restrictions = NO_SETUID | NO_DEVICES | (writable ? 0 : READ_ONLY);
    return tree >= 0 && restrict_mount(tree, WHOLE_TREE, restrictions) ? tree : -1;
}

static bool propagates(const char *kind) {
    return strstr(kind, ",slave") || strstr(kind, ",shared");
}

static int copy_bind(const char *kind, const char *source) {
    int tree = (int)syscall(SYS_open_tree, AT_FDCWD, source, CLONE_TREE | WHOLE_TREE | O_CLOEXEC);
    struct mount_change change = {
        .set = NO_SETUID | (strstr(kind, ",device") ? 0 : NO_DEVICES) |
               (strstr(kind, "write") ? 0 : READ_ONLY),
        .propagation = strstr(kind, ",slave") ? MS_SLAVE : 0,
    };
    return tree >= 0 && change_mount(tree, WHOLE_TREE, &change) ? tree : -1;
}

static bool attach(int tree, int root, const char *target) {
    struct stat info;
    if (tree < 0 || fstat(tree, &info) != 0)
        return false;
    int place = mount_point(root, target, S_ISDIR(info.st_mode));
    return place >= 0 && syscall(SYS_move_mount, tree, "", place, "", BETWEEN_DESCRIPTORS) == 0;
}

static bool merge(int root, const char *source, const char *target) {
    int own = mount_point(root, target, true);
    int host = own < 0 ? -1 : open(source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    char options[PATH_SIZE];
    (void)snprintf(options, sizeof options, "lowerdir=/proc/self/fd/%d:/proc/self/fd/%d", own,
                   host);
    return host >= 0 &&
           mount_new(root, target, "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV, options);
}

static bool add_bind(int root, const char *kind, const char *source, const char *target) {
    if (strcmp(kind, "hide") == 0)
        return mount_new(root, target, "tmpfs", PLAIN | MS_RDONLY, NULL);
    if (strcmp(kind, "merge") == 0)
        return merge(root, source, target);
    struct stat info;
    if (strcmp(kind, "point") == 0)
        return stat(source, &info) == 0 && mount_point(root, target, S_ISDIR(info.st_mode)) >= 0;
    return attach(copy_bind(kind, source), root, target);
}

/* Copies the binds that keep their tie to the host, before the namespace loses its own. */
static bool copy_propagating(char **binds, int *trees, const char **subject) {
    size_t count = 0;
    for (char **bind = binds; bind[0] && bind[1] && bind[2]; bind += 3) {
        if (!propagates(bind[0]))
            continue;
        *subject = bind[2];
        errno = E2BIG;
        if (count == MOST_PROPAGATING)
            return false;
        trees[count] = copy_bind(bind[0], bind[1]);
        if (trees[count++] < 0)
            return false;
    }
    return true;
}

/* It ends read-only, and every other mount bars devices, so a task can open none of its making. */
static bool fill_devices(int dev) {
    for (size_t i = 0; i < COUNT(DEVICES); i++) {
        dev_t number = makedev(DEVICES[i].major, DEVICES[i].minor);
        if (mknodat(dev, DEVICES[i].name, S_IFCHR | 0666, number) != 0)
            return false;
    }
    for (size_t i = 0; i < COUNT(DEVICE_LINKS); i++) {
        if (symlinkat(DEVICE_LINKS[i][1], dev, DEVICE_LINKS[i][0]) != 0)
            return false;
    }
    return true;
}

static bool add_system(int root, int *dev, const char **subject) {
    for (size_t i = 0; i < COUNT(SYSTEM_MOUNTS); i++) {
        *subject = SYSTEM_MOUNTS[i].target;
        if (!mount_new(root, *subject, SYSTEM_MOUNTS[i].type, SYSTEM_MOUNTS[i].flags,
                       SYSTEM_MOUNTS[i].options))
            return false;
    }
    for (size_t i = 0; i < COUNT(GUARDED); i++) {
        *subject = GUARDED[i];
        int tree = copy_tree(root, *subject, false);
        if (tree < 0 ? errno != ENOENT : !attach(tree, root, *subject))
            return false;
    }
    *subject = "/dev";
    *dev = mount_point(root, "/dev", true);
    return fill_devices(*dev);
}

static int open_root(const char *path) {
    if (!path)
        return open("/", O_PATH | O_CLOEXEC);
    int tree = copy_tree(AT_FDCWD, path, true), place = open(path, O_PATH | O_CLOEXEC);
    return place >= 0 && attach(tree, place, "") ? tree : -1;
}

static bool switch_root(int root, bool pivot) {
    if (fchdir(root) != 0)
        return false;
    if (!pivot)
        return mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0;
    return syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0;
}

bool dv_root_build(const struct dv_spec *spec, const char **subject) {
    /* What the host mounts later would be writable, so it must not appear in a root. */
    unsigned long propagation = MS_REC | (spec->root ? MS_PRIVATE : MS_SLAVE);
    int trees[MOST_PROPAGATING] = {0}, *tree = trees;
    if (unshare(CLONE_NEWNS) != 0 || !copy_propagating(spec->binds, trees, subject) ||
        mount(NULL, "/", NULL, propagation, NULL) != 0)
        return false;
    mode_t mask = umask(0);
    *subject = spec->root;
    int root = open_root(spec->root), dev = -1;
    if (root < 0 || (spec->root && !add_system(root, &dev, subject)))
        return false;
    for (char **bind = spec->binds; bind[0] && bind[1] && bind[2]; bind += 3) {
        *subject = bind[2];
        if (propagates(bind[0]) ? !attach(*tree++, root, bind[2])
                                : !add_bind(root, bind[0], bind[1], bind[2]))
            return false;
    }
    umask(mask);
    *subject = "/dev"; /* only now, so that a device of the task's could be bound there */
    if (spec->root && !restrict_mount(dev, 0, READ_ONLY))
        return false;
    *subject = spec->root;
    return !spec->root || switch_root(root, !spec->no_pivot);
}
