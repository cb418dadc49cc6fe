#include "logs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../protocol.h"
#include "directory.h"

enum { CHUNK = 32 * 1024, NAME_SIZE = 288 };

static char chunk[CHUNK];

static void name_file(const struct dv_log *log, uint64_t index, char name[static NAME_SIZE]) {
    (void)snprintf(name, NAME_SIZE, "%s%" PRIu64, log->prefix, index);
}

static void note_newest(uint64_t index, void *context) {
    struct dv_log *log = context;
    if (index > log->index)
        log->index = index;
}

static void remove_if_old(uint64_t index, void *context) {
    const struct dv_log *log = context;
    if (index + log->max_files <= log->index) {
        char name[NAME_SIZE];
        name_file(log, index, name);
        unlinkat(DV_SHIM_FD_LOG_DIR, name, 0);
    }
}

static void open_file(struct dv_log *log) {
    char name[NAME_SIZE];
    name_file(log, log->index, name);
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    log->file = openat(DV_SHIM_FD_LOG_DIR, name, flags, 0644);
    log->size = 0;
    if (log->file < 0)
        return;
    struct stat info;
    if (fstat(log->file, &info) == 0 && S_ISREG(info.st_mode)) {
        log->size = (uint64_t)info.st_size;
    } else {
        close(log->file);
        log->file = -1;
        errno = EINVAL;
    }
}

static void rotate(struct dv_log *log) {
    close(log->file);
    log->index++;
    open_file(log);
    dv_directory_each_number(DV_SHIM_FD_LOG_DIR, log->prefix, remove_if_old, log);
}

/* How much of `data` belongs in the current file; 0 if the file is finished. */
static size_t fitting(const struct dv_log *log, const char *data, size_t length) {
    uint64_t room = log->size < log->max_size ? log->max_size - log->size : 0;
    if (room >= length + CHUNK)
        return length;
    size_t window = room < length ? (size_t)room : length;
    const char *line_end = memrchr(data, '\n', window);
    if (line_end)
        return (size_t)(line_end - data) + 1;
    /* A line whose end is not in sight begins here only if a whole chunk of it would fit. */
    return log->mid_line || log->size == 0 || room >= CHUNK ? window : 0;
}

static void store(struct dv_log *log, const char *data, size_t length) {
    if (log->file < 0)
        open_file(log);
    while (length > 0 && log->file >= 0) {
        size_t part = fitting(log, data, length);
        if (part == 0) {
            rotate(log);
            continue;
        }
        ssize_t written = write(log->file, data, part);
        if (written <= 0)
            return;
        log->mid_line = data[written - 1] != '\n';
        log->size += (uint64_t)written;
        data += written;
        length -= (size_t)written;
    }
}

int dv_log_open(struct dv_log *log, const struct dv_spec *spec, const char *stream) {
    *log = (struct dv_log){
        .pipe = -1, .file = -1, .max_size = spec->log_file_size, .max_files = spec->log_files};
    if (!spec->log_name)
        return open("/dev/null", O_WRONLY | O_CLOEXEC);
    int length = snprintf(log->prefix, sizeof log->prefix, "%s.%s.", spec->log_name, stream);
    if (length < 0 || (size_t)length >= sizeof log->prefix) {
        errno = ENAMETOOLONG;
        return -1;
    }
    dv_directory_each_number(DV_SHIM_FD_LOG_DIR, log->prefix, note_newest, log);
    open_file(log);
    int ends[2];
    if (log->file < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    log->pipe = ends[0];
    fcntl(log->pipe, F_SETFL, O_NONBLOCK);
    /* Opening /dev/stdout checks the pipe's owner. Without root this fails, as does the start. */
    if (spec->change_user && fchown(ends[1], spec->uid, spec->gid) != 0 && errno != EPERM)
        return -1;
    return ends[1];
}

bool dv_log_copy(struct dv_log *log) {
    ssize_t length = read(log->pipe, chunk, sizeof chunk);
    if (length > 0) {
        store(log, chunk, (size_t)length);
    } else if (length == 0) {
        close(log->pipe);
        log->pipe = -1;
    }
    return length > 0;
}

void dv_log_drain(struct dv_log *log) {
    /* Bounded, because the task may have handed the pipe to a process that carries on writing. */
    int waiting = 0;
    if (log->pipe >= 0 && ioctl(log->pipe, FIONREAD, &waiting) == 0) {
        while (waiting > 0 && dv_log_copy(log))
            waiting -= CHUNK;
    }
}
