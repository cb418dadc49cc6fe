#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../protocol.h"
#include "privileges.h"
#include "root.h"

struct launch {
    const struct dv_spec *spec;
    int out, err, report;
    bool born_in_cgroup;
    const char **subject; /* what the step that fails was working on */
};

static bool write_file(const char *path, const char *text) {
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) >= 0 && close(fd) == 0;
}

/* A value of 0, or one above the hard limit, changes nothing. */
static bool set_soft_limit(int resource, uint64_t value) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    limit.rlim_cur = value;
    return value == 0 || value > limit.rlim_max || setrlimit(resource, &limit) == 0;
}

static bool set_limits(const struct launch *launch) {
    return set_soft_limit(DV_RUN_MARK_LIMIT, launch->spec->mark) &&
           set_soft_limit(RLIMIT_NOFILE, launch->spec->file_limit);
}

static bool connect_output(const struct launch *launch) {
    if (launch->spec->visit)
        return setsid() >= 0 && (!isatty(STDIN_FILENO) || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0);
    return setpgid(0, 0) == 0 && dup2(launch->out, STDOUT_FILENO) >= 0 &&
           dup2(launch->err, STDERR_FILENO) >= 0;
}

static bool join_cgroups(const struct launch *launch) {
    for (char **path = launch->spec->cgroups; *path && !launch->born_in_cgroup; path++) {
        *launch->subject = *path;
        if (!write_file(*path, "0"))
            return false;
    }
    return true;
}

static bool adjust_oom_score(const struct launch *launch) {
    const char *score = launch->spec->oom_score_adj;
    return !score || write_file("/proc/self/oom_score_adj", score);
}

static bool join_namespace(int directory, const char *path, int kind) {
    int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && setns(fd, kind) == 0 && close(fd) == 0;
}

static bool join_task(const struct launch *launch) {
    if (!launch->spec->join_namespaces)
        return true;
    int root = openat(DV_SHIM_FD_TASK, "root", O_PATH | O_CLOEXEC);
    return root >= 0 && join_namespace(DV_SHIM_FD_TASK, "ns/net", CLONE_NEWNET) &&
           join_namespace(DV_SHIM_FD_TASK, "ns/ipc", CLONE_NEWIPC) &&
           join_namespace(DV_SHIM_FD_TASK, "ns/uts", CLONE_NEWUTS) &&
           join_namespace(DV_SHIM_FD_TASK, "ns/mnt", CLONE_NEWNS) && fchdir(root) == 0 &&
           chroot(".") == 0;
}

static bool join_network(const struct launch *launch) {
    const char *path = *launch->subject = launch->spec->network;
    return !path || join_namespace(AT_FDCWD, path, CLONE_NEWNET);
}

static bool make_namespaces(const struct launch *launch) {
    const char *name = launch->spec->hostname;
    return (!launch->spec->private_ipc || unshare(CLONE_NEWIPC) == 0) &&
           (!name || (unshare(CLONE_NEWUTS) == 0 && sethostname(name, strlen(name)) == 0));
}

static bool build_root(const struct launch *launch) {
    const struct dv_spec *spec = launch->spec;
    return (!spec->root && !spec->binds[0]) || dv_root_build(spec, launch->subject);
}

static bool enter_directory(const struct launch *launch) {
    /* Through /proc/self/fd, the path could otherwise lead out of the task's root. */
    if (launch->spec->limit_capabilities) {
        syscall(SYS_close_range, STDERR_FILENO + 1, launch->report - 1, 0);
        syscall(SYS_close_range, launch->report + 1, ~0U, 0);
    }
    return chdir(launch->spec->cwd) == 0;
}

static bool change_user(const struct launch *launch) {
    return dv_privileges_drop(launch->spec);
}

/* If the shim died first, nothing reads the report any more. */
static bool tie_to_shim(const struct launch *launch) {
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           poll(&(struct pollfd){.fd = launch->report}, 1, 0) == 0;
}

static bool execute(const struct launch *launch) {
    const struct dv_spec *spec = launch->spec;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    int error = ENOENT;
    for (char **path = spec->paths; *path && (error == ENOENT || error == EACCES); path++) {
        if (spec->paths[1])
            spec->args[0] = *path;
        execve(*path, spec->args, spec->env);
        if (errno != ENOENT && (errno != ENOTDIR || !spec->paths[1]))
            error = errno;
    }
    errno = error;
    return false;
}

/* Each kind of confinement is a step, which does nothing unless the spec asks for it. Those that
 * need privileges come before the change of user, and the tie to the shim, which that change
 * would undo, after it. */
static const struct {
    const char *name;
    bool (*run)(const struct launch *);
} STEPS[] = {
    {"set resource limits", set_limits},
    {"connect the output", connect_output},
    {"join the cgroup", join_cgroups},
    {"set oom_score_adj", adjust_oom_score},
    {"enter the task's namespaces", join_task},
    {"join the network", join_network},
    {"make namespaces", make_namespaces},
    {"mount", build_root},
    {"enter the working directory", enter_directory},
    {"change user", change_user},
    {"tie the task to its shim", tie_to_shim},
    {"execute the program", execute},
};

static _Noreturn void become_task(struct launch *launch) {
    /* The shim has this same program at the same address, so the pointers mean the same there. */
    struct dv_launch_failure failure;
    launch->subject = &failure.subject;
    size_t step = 0;
    do {
        failure = (struct dv_launch_failure){.step = STEPS[step].name};
    } while (STEPS[step++].run(launch));
    failure.error = errno;
    _exit(write(launch->report, &failure, sizeof failure) < 0 ? 126 : 127);
}

/* A PID namespace takes effect for the next child. Until that child executes its program it holds
 * the host's files, so the task's other processes must not be able to look into it. */
static bool choose_pid_namespace(const struct dv_spec *spec) {
    if (spec->join_namespaces)
        return prctl(PR_SET_DUMPABLE, 0UL) == 0 &&
               join_namespace(DV_SHIM_FD_TASK, "ns/pid", CLONE_NEWPID);
    return !spec->private_pids || unshare(CLONE_NEWPID) == 0;
}

/* To move into a version 2 cgroup takes milliseconds; to be born in it does not. */
static pid_t make_child(struct launch *launch) {
    const char *path = launch->spec->birth_cgroup;
    int cgroup = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (cgroup < 0)
        return fork();
    struct {
        uint64_t flags, ids[3], exit_signal, unused[5], cgroup;
    } how = {.flags = (uint64_t)1 << 33, .exit_signal = SIGCHLD, .cgroup = (uint64_t)cgroup};
    pid_t child = (pid_t)syscall(SYS_clone3, &how, sizeof how);
    close(cgroup);
    launch->born_in_cgroup = child >= 0;
    return child >= 0 ? child : fork();
}

pid_t dv_launch(const struct dv_spec *spec, int out, int err, struct dv_launch_failure *failure) {
    struct launch launch = {.spec = spec, .out = out, .err = err};
    int report[2];
    bool ready = pipe2(report, O_CLOEXEC) == 0 && choose_pid_namespace(spec);
    pid_t task = ready ? make_child(&launch) : -1;
    if (task < 0) {
        *failure = (struct dv_launch_failure){.step = "make a process", .error = errno};
        return -1;
    }
    if (task == 0) {
        close(report[0]);
        launch.report = report[1];
        become_task(&launch);
    }
    close(report[1]);
    bool failed = read(report[0], failure, sizeof *failure) == sizeof *failure;
    close(report[0]);
    if (failed) {
        waitpid(task, NULL, 0);
        return -1;
    }
    return task;
}
