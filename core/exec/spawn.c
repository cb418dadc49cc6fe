#include "core/exec/spawn.h"

#include "core/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Newer than some supported libc headers. */
enum { WAIT_BY_PIDFD = 3, MEMORY_FILE_EXECUTABLE = 0x10 };

/* A source below fd_count could be overwritten before its turn, so it is copied above first. */
static int arrange_descriptors(const struct dv_spawn *spawn, posix_spawn_file_actions_t *actions,
                               int copies[static DV_SPAWN_MAX_FDS]) {
    for (int target = 0; target < spawn->fd_count; target++) {
        int source = spawn->fds[target];
        if (source >= 0 && source < target) {
            source = copies[target] = fcntl(source, F_DUPFD_CLOEXEC, spawn->fd_count);
            if (source < 0)
                return errno;
        }
        int code = source < 0
                       ? posix_spawn_file_actions_addopen(actions, target, "/dev/null", O_RDWR, 0)
                       : posix_spawn_file_actions_adddup2(actions, source, target);
        if (code != 0)
            return code;
    }
    return posix_spawn_file_actions_addclosefrom_np(actions, spawn->fd_count);
}

static void set_attributes(const struct dv_spawn *spawn, posix_spawnattr_t *attributes) {
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setsigmask(attributes, spawn->block_signals ? &all : &none);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                             (spawn->own_session ? POSIX_SPAWN_SETSID : 0));
}

bool dv_spawn(const struct dv_spawn *spawn, struct dv_process *process, struct dv_error *err) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    set_attributes(spawn, &attributes);

    int copies[DV_SPAWN_MAX_FDS] = {0};
    pid_t pid = 0;
    int code = arrange_descriptors(spawn, &actions, copies);
    if (code == 0 && spawn->terminal)
        code = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, spawn->terminal, O_RDWR, 0);
    for (int fd = STDOUT_FILENO; code == 0 && spawn->terminal && fd <= STDERR_FILENO; fd++)
        code = posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, fd);
    if (code == 0 && spawn->cwd)
        code = posix_spawn_file_actions_addchdir_np(&actions, spawn->cwd);
    if (code == 0)
        code = posix_spawnp(&pid, spawn->program, &actions, &attributes, spawn->args,
                            spawn->env ? spawn->env : environ);

    for (int target = 0; target < spawn->fd_count; target++)
        if (copies[target] > 0)
            close(copies[target]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);

    if (code == 0 && !dv_process_open(pid, process)) {
        code = errno;
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    errno = code;
    return code == 0 || dv_fail_errno(err, "cannot run %s", spawn->args[0]);
}

bool dv_process_open(pid_t pid, struct dv_process *process) {
    *process = (struct dv_process){pid, (int)syscall(SYS_pidfd_open, pid, 0)};
    return process->pidfd >= 0;
}

bool dv_process_signal(const struct dv_process *process, int signal) {
    return syscall(SYS_pidfd_send_signal, process->pidfd, signal, NULL, 0) == 0;
}

bool dv_process_has_ended(const struct dv_process *process) {
    return poll(&(struct pollfd){process->pidfd, POLLIN, 0}, 1, 0) == 1;
}

bool dv_process_reap(const struct dv_process *process, struct dv_exit *exit) {
    siginfo_t info = {0};
    if (waitid((idtype_t)WAIT_BY_PIDFD, (id_t)process->pidfd, &info, WEXITED | WNOHANG) != 0 ||
        info.si_pid == 0)
        return false;
    *exit = info.si_code == CLD_EXITED ? (struct dv_exit){info.si_status, 0}
                                       : (struct dv_exit){128 + info.si_status, info.si_status};
    return true;
}

int dv_memory_file(const char *name, const void *data, size_t len, bool executable) {
    unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    int fd = memfd_create(name, flags | (executable ? MEMORY_FILE_EXECUTABLE : 0));
    if (fd < 0 && errno == EINVAL) /* before Linux 6.3 every memory file is executable */
        fd = memfd_create(name, flags);
    if (fd < 0)
        return -1;
    int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
    if (dv_write_all(fd, data, len) && lseek(fd, 0, SEEK_SET) == 0 &&
        fcntl(fd, F_ADD_SEALS, seals) == 0)
        return fd;
    dv_close_quietly(fd);
    return -1;
}
