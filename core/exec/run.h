/* run.h - the agent's side of a run: one start of one task, under a shim.
 *
 * A run is named by the path of its record (protocol.h). However the agent is killed, looking at
 * that file afterwards tells whether the task was started, and which process watches it. */
#pragma once
#include "core/base/slice.h"
#include "core/exec/spawn.h"

#include <stdint.h>

struct dv_run_start {
    const char *record;
    const char *label;    /* shown by ps */
    struct dv_slice spec; /* shim/spec.c */
    int log_dir;          /* or -1 */
    int ready;            /* the writing end of a pipe: see DV_SHIM_FD_READY */
    /* Where the shim's program is put on a host that forbids running one from memory. */
    const char *image_path;
};

/* Starts the shim. Fails with EEXIST if that run has been started before. */
[[nodiscard]] bool dv_run_start(const struct dv_run_start *start, struct dv_process *shim,
                                struct dv_error *err);

struct dv_run_visit {
    struct dv_slice spec;
    int streams[3];
    const char *terminal; /* in place of the streams */
    int task;             /* see DV_SHIM_FD_TASK; or -1 */
    const char *image_path;
};

/* Starts a shim that runs one program inside a task, and ends with that program's exit code. */
[[nodiscard]] bool dv_run_visit(const struct dv_run_visit *visit, struct dv_process *shim,
                                struct dv_error *err);

enum dv_run_state {
    DV_RUN_IDLE,     /* no shim is alive, so the record, if there is one, is final */
    DV_RUN_WATCHED,  /* `shim` is filled */
    DV_RUN_CHANGING, /* a shim is just starting or ending: ask again */
};

[[nodiscard]] bool dv_run_find(const char *record, enum dv_run_state *state,
                               struct dv_process *shim, struct dv_error *err);

/* Has the shim send `signal` to the task and, unless `grace_ms` is negative, kill it that much
 * later. False, with errno set, if the shim is gone. */
bool dv_run_signal(const struct dv_process *shim, int signal, int64_t grace_ms);

/* Kills the processes that carry `mark`, and returns how many there were. They may have forked
 * meanwhile, so call it until it returns 0. */
size_t dv_run_sweep(uint64_t mark);
