/* spawn.h - starts programs with posix_spawn, whose cost does not grow with the agent's memory,
 * and holds them by pidfd, so that a signal can never reach a process that reused the PID. */
#pragma once
#include "core/base/error.h"

#include <stddef.h>
#include <sys/types.h>

enum { DV_SPAWN_MAX_FDS = 8 };

struct dv_spawn {
    const char *program; /* searched for in this process's PATH unless it has a slash */
    char *const *args;   /* lists end in NULL */
    char *const *env;    /* NULL: this process's own */
    const char *cwd;     /* NULL: this process's own */
    /* fds[N] becomes the child's descriptor N; -1 gives /dev/null. It gets no others. */
    int fds[DV_SPAWN_MAX_FDS];
    int fd_count;
    bool own_session;
    const char *terminal; /* opened as 0, 1 and 2; with own_session it is the controlling one */
    bool block_signals;   /* otherwise none is blocked; none is ever ignored */
};

/* The owner closes `pidfd`, which becomes readable when the process ends. */
struct dv_process {
    pid_t pid;
    int pidfd;
};

struct dv_exit {
    int code; /* 128 plus the signal, if one ended it */
    int signal;
};

[[nodiscard]] bool dv_spawn(const struct dv_spawn *spawn, struct dv_process *process,
                            struct dv_error *err);

/* Holds whichever process has `pid` now. False, with errno set, if there is none. */
[[nodiscard]] bool dv_process_open(pid_t pid, struct dv_process *process);

/* False, with errno set, if the process has been reaped. */
bool dv_process_signal(const struct dv_process *process, int signal);

bool dv_process_has_ended(const struct dv_process *process);

/* Collects a child that has ended. False if it still runs, or is another process's child. */
[[nodiscard]] bool dv_process_reap(const struct dv_process *process, struct dv_exit *exit);

/* A sealed file in memory that holds `data`, or -1 with errno set. */
[[nodiscard]] int dv_memory_file(const char *name, const void *data, size_t len, bool executable);
