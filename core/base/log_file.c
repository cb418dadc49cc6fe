#include "core/base/log_file.h"

#include "core/base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STAMP_DIGITS = 19 };

/* Where the directory, and the name before its extension, end in a path. */
struct parts {
    int name, extension;
};

static struct parts split(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return (struct parts){(int)(name - path), (int)(dot ? (size_t)(dot - path) : strlen(path))};
}

static bool is_older_file(const char *path, const char *name) {
    struct parts at = split(path);
    size_t stem = (size_t)(at.extension - at.name);
    return strncmp(name, path + at.name, stem) == 0 && name[stem] == '-' &&
           strspn(name + stem + 1, "0123456789") == STAMP_DIGITS &&
           strcmp(name + stem + 1 + STAMP_DIGITS, path + at.extension) == 0;
}

static void prune(const struct dv_log_file *file) {
    char path[2 * PATH_MAX];
    int directory = split(file->path).name;
    snprintf(path, sizeof path, "%.*s.", directory, file->path);
    struct dirent **entries = NULL;
    int64_t seen = 0;
    for (int i = scandir(path, &entries, NULL, alphasort) - 1; i >= 0; i--) {
        if (is_older_file(file->path, entries[i]->d_name) && ++seen > file->rotation.old_files) {
            snprintf(path, sizeof path, "%.*s%s", directory, file->path, entries[i]->d_name);
            unlink(path);
        }
        free(entries[i]);
    }
    free((void *)entries);
}

static int reopen(struct dv_log_file *file, const char *path) {
    /* Opening a named pipe with no reader would hang. Writes do wait, so no line is cut. */
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
                  file->mode ? file->mode : 0640);
    if (fd < 0)
        return errno;
    fcntl(fd, F_SETFL, O_APPEND);
    if (file->fd >= 0)
        close(file->fd);
    struct stat info;
    file->fd = fd;
    bool known = fstat(fd, &info) == 0;
    if (known && file->mode && S_ISREG(info.st_mode))
        fchmod(fd, (mode_t)file->mode);
    file->size = known ? info.st_size : 0;
    file->opened = dv_clock_wall();
    return 0;
}

int dv_log_file_open(struct dv_log_file *file, const char *path, struct dv_log_rotation rotation) {
    int problem = strlen(path) < sizeof file->path ? reopen(file, path) : ENAMETOOLONG;
    if (problem)
        return problem;
    snprintf(file->path, sizeof file->path, "%s", path);
    /* A path such as /dev/stderr must never be renamed. */
    struct stat info;
    bool regular = lstat(path, &info) == 0 && S_ISREG(info.st_mode);
    file->rotation = regular ? rotation : (struct dv_log_rotation){0};
    return 0;
}

static void rotate(struct dv_log_file *file, int64_t now) {
    char older[PATH_MAX + STAMP_DIGITS + 2];
    int extension = split(file->path).extension;
    snprintf(older, sizeof older, "%.*s-%0*" PRId64 "%s", extension, file->path, STAMP_DIGITS, now,
             file->path + extension);
    bool moved = rename(file->path, older) == 0 || errno == ENOENT;
    if (moved && reopen(file, file->path) == 0 && file->rotation.old_files > 0)
        prune(file);
}

int dv_log_file_reserve(struct dv_log_file *file, size_t size) {
    int64_t now = dv_clock_wall();
    struct dv_log_rotation most = file->rotation;
    if ((most.bytes > 0 && file->size >= most.bytes) ||
        (most.age > 0 && file->size > 0 && now - file->opened >= most.age))
        rotate(file, now);
    file->size += (int64_t)size;
    return file->fd;
}
