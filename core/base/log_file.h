/* log_file.h - a log file that is rotated by size and by age. Not thread-safe.
 * "agent.log" is the live file; "agent-NANOSECONDS.log" are the older ones, as in Nomad. */
#pragma once
#include "core/base/slice.h"

#include <limits.h>
#include <stdint.h>

/* In each, 0 is no limit. */
struct dv_log_rotation {
    int64_t bytes, age, old_files;
};

struct dv_log_file {
    int fd;   /* -1 when closed */
    int mode; /* exactly; 0 for 0640 less the umask */
    char path[PATH_MAX];
    struct dv_log_rotation rotation;
    int64_t size, opened;
};

/* Opens `path` to append to it. Returns 0, or an errno with `file` unchanged. */
[[nodiscard]] int dv_log_file_open(struct dv_log_file *file, const char *path,
                                   struct dv_log_rotation rotation);

/* Rotates the file if that is due, counts `size` bytes, and returns where to write them.
 * If it cannot be rotated, the present file grows. */
int dv_log_file_reserve(struct dv_log_file *file, size_t size);
