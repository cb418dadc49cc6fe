/* logs.h - copies one output stream of the task into NAME.stdout.0, NAME.stdout.1 and so on.
 *
 * No file grows past the size limit, and a line is split between files only if it is longer than
 * 32 KiB. The task may write to the log directory, so nothing found there is trusted. Output that
 * cannot be stored is dropped: a full disk must not stop the task. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "spec.h"

struct dv_log {
    int pipe; /* the end that the task's output is read from; -1 once it has closed */
    int file; /* -1 while none can be opened */
    char prefix[256];
    uint64_t index, size;
    uint64_t max_size, max_files;
    bool mid_line;
};

/* Continue the newest file of `stream` ("stdout" or "stderr"). Returns the descriptor that the
 * task is to write to, or -1 with errno set. */
[[nodiscard]] int dv_log_open(struct dv_log *log, const struct dv_spec *spec, const char *stream);

/* Copy what one read gives. False if there was nothing. */
bool dv_log_copy(struct dv_log *log);

/* Copy what is left, after the task has ended. */
void dv_log_drain(struct dv_log *log);
