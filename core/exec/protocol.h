/* protocol.h - what the agent and a shim agree on.
 *
 * A shim outlives the agent that started it, so the run record, its locks and the control signal
 * must stay understood by every later version. The descriptors and the spec need not: an agent
 * only starts the shim that it carries.
 *
 * The run record is a text file that only grows, a line with each write:
 *
 *   drover-run 1
 *   claimed MARK BOOT_ID        before the task can exist; a run is claimed at most once
 *   note TEXT                   what the driver wants to remember, if anything
 *   started PID NANOSECONDS     or: failed MESSAGE
 *   exited CODE SIGNAL NANOSECONDS      once every descendant is gone
 */
#pragma once

#define DV_RUN_RECORD_VERSION 1

/* Bytes of the run record that are locked. The kernel drops both locks when the shim dies, so
 * they cannot be stale, as a stored PID is after a reboot. */
enum {
    /* An open-file lock, taken by the agent and inherited: there is no gap before the shim runs. */
    DV_RUN_LOCK_BUSY = 0,
    /* A process lock, taken by the shim: asking the kernel who holds it gives the shim's PID. */
    DV_RUN_LOCK_OWNER = 1,
};

/* A real-time signal that is free in every libc. Its value is a command:
 * bits 0-6 the signal for the task, bit 7 DV_SHIM_STOP, the rest the grace in milliseconds. */
#define DV_SHIM_CONTROL_SIGNAL 40
enum {
    DV_SHIM_SIGNAL_MASK = 0x7f,
    DV_SHIM_STOP = 0x80, /* kill the task if it outlasts the grace */
    DV_SHIM_GRACE_SHIFT = 8,
};

/* Every process of a run carries the run's mark as its soft RLIMIT_LOCKS. Linux does not enforce
 * that limit, and it survives fork, exec, setsid and a cleared environment, without privileges.
 * It is how the leftovers of a killed shim are found. */
#define DV_RUN_MARK_LIMIT RLIMIT_LOCKS
#define DV_RUN_MARK_LABEL "Max file locks"

/* The descriptors that a shim starts with. */
enum {
    DV_SHIM_FD_SPEC = 3,    /* NUL-terminated NAME=VALUE entries; see shim/spec.c */
    DV_SHIM_FD_RECORD = 4,  /* the empty run record */
    DV_SHIM_FD_TASK = 4,    /* on a visit, in its place: the task's directory in /proc */
    DV_SHIM_FD_READY = 5,   /* closed once the start is recorded; text says why it could not be */
    DV_SHIM_FD_LOG_DIR = 6, /* /dev/null if output is not kept */
    DV_SHIM_FD_IMAGE = 7,   /* the shim's own program */
    DV_SHIM_FD_COUNT = 8,
};
