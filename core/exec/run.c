#include "core/exec/run.h"

#include "core/base/io.h"
#include "core/exec/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        "dv_shim_image:\n"
        ".incbin \"" DV_SHIM_IMAGE "\"\n"
        "dv_shim_image_end:\n"
        ".popsection");
[[gnu::visibility("hidden")]] extern const char dv_shim_image[], dv_shim_image_end[];

#define TEXT_OF(number) #number
#define DESCRIPTOR_PATH(number) "/proc/self/fd/" TEXT_OF(number)
#define IMAGE_FD 7
_Static_assert(IMAGE_FD == DV_SHIM_FD_IMAGE, "the shim is run by this descriptor's path");

static int image_on_disk(const char *path, size_t size) {
    unlink(path); /* older shims may still be running from it */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (fd < 0)
        return -1;
    bool written = dv_write_all(fd, dv_shim_image, size);
    dv_close_quietly(fd);
    return written ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

/* One copy for the life of the agent, so that all its shims share their code pages. */
static int shim_image(const char *fallback_path) {
    static atomic_int image = -1;
    if (image < 0) {
        size_t size = (uintptr_t)dv_shim_image_end - (uintptr_t)dv_shim_image;
        int fd = dv_memory_file("drover-shim", dv_shim_image, size, true);
        image = fd >= 0 ? fd : image_on_disk(fallback_path, size);
    }
    return image;
}

static struct flock lock_of(int byte) {
    return (struct flock){.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
}

static int open_unclaimed(const char *path, struct dv_error *err) {
    int record = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (record < 0) {
        dv_fail_errno(err, "%s", path);
        return -1;
    }
    struct flock busy = lock_of(DV_RUN_LOCK_BUSY);
    struct stat info;
    bool locked = fcntl(record, F_OFD_SETLK, &busy) == 0 && fstat(record, &info) == 0;
    if (locked && info.st_size == 0)
        return record;
    if (locked || errno == EAGAIN)
        errno = EEXIST;
    dv_fail_errno(err, "%s", path);
    close(record);
    return -1;
}

bool dv_run_start(const struct dv_run_start *start, struct dv_process *shim, struct dv_error *err) {
    int image = shim_image(start->image_path);
    if (image < 0)
        return dv_fail_errno(err, "cannot unpack the shim");
    int spec = dv_memory_file("spec", start->spec.data, start->spec.len, false);
    if (spec < 0)
        return dv_fail_errno(err, "cannot pass the task to its shim");
    int record = open_unclaimed(start->record, err);
    struct dv_spawn spawn = {
        .program = DESCRIPTOR_PATH(IMAGE_FD),
        .args = (char *[]){"drover-shim", (char *)start->label, NULL},
        .env = (char *[]){NULL},
        .cwd = "/",
        .fds = {-1, -1, -1, [DV_SHIM_FD_SPEC] = spec, [DV_SHIM_FD_RECORD] = record,
                [DV_SHIM_FD_READY] = start->ready, [DV_SHIM_FD_LOG_DIR] = start->log_dir,
                [DV_SHIM_FD_IMAGE] = image},
        .fd_count = DV_SHIM_FD_COUNT,
        .own_session = true,
        .block_signals = true,
    };
    bool started = record >= 0 && dv_spawn(&spawn, shim, err);
    close(spec);
    if (record >= 0)
        close(record);
    return started;
}

bool dv_run_visit(const struct dv_run_visit *visit, struct dv_process *shim, struct dv_error *err) {
    int image = shim_image(visit->image_path);
    int spec = image < 0 ? -1 : dv_memory_file("spec", visit->spec.data, visit->spec.len, false);
    if (spec < 0)
        return dv_fail_errno(err, "cannot pass the command to a shim");
    struct dv_spawn spawn = {
        .program = DESCRIPTOR_PATH(IMAGE_FD),
        .args = (char *[]){"drover-shim", "exec", NULL},
        .env = (char *[]){NULL},
        .cwd = "/",
        .fds = {visit->streams[0], visit->streams[1],
                visit->streams[2], [DV_SHIM_FD_SPEC] = spec, [DV_SHIM_FD_TASK] = visit->task,
                [DV_SHIM_FD_READY] = -1, [DV_SHIM_FD_LOG_DIR] = -1, [DV_SHIM_FD_IMAGE] = image},
        .fd_count = DV_SHIM_FD_COUNT,
        .terminal = visit->terminal,
        .block_signals = true,
    };
    bool started = dv_spawn(&spawn, shim, err);
    close(spec);
    return started;
}

/* 0 if nobody holds the lock; negative if it is not a process that can be seen from here. */
static pid_t holder(int record, int byte) {
    struct flock lock = lock_of(byte);
    if (fcntl(record, F_OFD_GETLK, &lock) != 0)
        return -1;
    return lock.l_type == F_UNLCK ? 0 : lock.l_pid > 0 ? lock.l_pid : -1;
}

static bool find_shim(int record, enum dv_run_state *state, struct dv_process *shim) {
    if (holder(record, DV_RUN_LOCK_BUSY) == 0)
        return true;
    *state = DV_RUN_CHANGING;
    pid_t pid = holder(record, DV_RUN_LOCK_OWNER);
    if (pid <= 0) {
        errno = ESRCH;
        return pid == 0;
    }
    if (!dv_process_open(pid, shim))
        return errno == ESRCH;
    /* The shim held the lock before and after, so the PID was its own in between. */
    if (holder(record, DV_RUN_LOCK_OWNER) == pid)
        *state = DV_RUN_WATCHED;
    else
        close(shim->pidfd);
    return true;
}

bool dv_run_find(const char *path, enum dv_run_state *state, struct dv_process *shim,
                 struct dv_error *err) {
    *state = DV_RUN_IDLE;
    int record = open(path, O_RDONLY | O_CLOEXEC);
    if (record < 0)
        return errno == ENOENT || dv_fail_errno(err, "%s", path);
    bool found = find_shim(record, state, shim) ||
                 dv_fail_errno(err, "cannot reach the shim that holds %s", path);
    close(record);
    return found;
}

bool dv_run_signal(const struct dv_process *shim, int signal, int64_t grace_ms) {
    uintptr_t command = (uintptr_t)signal & DV_SHIM_SIGNAL_MASK;
    if (grace_ms >= 0)
        command |= DV_SHIM_STOP | (uintptr_t)grace_ms << DV_SHIM_GRACE_SHIFT;
    siginfo_t info = {.si_signo = DV_SHIM_CONTROL_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_ptr = (void *)command;
    return syscall(SYS_pidfd_send_signal, shim->pidfd, DV_SHIM_CONTROL_SIGNAL, &info, 0) == 0;
}

/* This file is open to everyone, where prlimit() needs a capability that containers drop. */
static bool carries_mark(pid_t pid, uint64_t mark) {
    char path[64], text[2048];
    (void)snprintf(path, sizeof path, "/proc/%d/limits", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t len = read(fd, text, sizeof text - 1);
    close(fd);
    text[len > 0 ? len : 0] = '\0';
    const char *line = strstr(text, DV_RUN_MARK_LABEL);
    return line && strtoull(line + strlen(DV_RUN_MARK_LABEL), NULL, 10) == mark;
}

size_t dv_run_sweep(uint64_t mark) {
    DIR *proc = mark ? opendir("/proc") : NULL;
    if (!proc)
        return 0;
    size_t killed = 0;
    for (struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct dv_process process;
        /* The agent carries the mark too if the task is what started it. */
        if (pid <= 0 || pid == getpid() || !dv_process_open(pid, &process))
            continue;
        killed += carries_mark(pid, mark) && !dv_process_has_ended(&process) &&
                  dv_process_signal(&process, SIGKILL);
        close(process.pidfd);
    }
    closedir(proc);
    return killed;
}
