#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../protocol.h"

enum { MAX_GROUPS = 1024 };

struct launch {
    const struct dv_spec *spec;
    pid_t shim;
    int out, err;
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
    return setpgid(0, 0) == 0 && dup2(launch->out, STDOUT_FILENO) >= 0 &&
           dup2(launch->err, STDERR_FILENO) >= 0;
}

static bool join_cgroups(const struct launch *launch) {
    for (char **path = launch->spec->cgroups; *path; path++) {
        if (!write_file(*path, "0"))
            return false;
    }
    return true;
}

static bool adjust_oom_score(const struct launch *launch) {
    const char *score = launch->spec->oom_score_adj;
    return !score || write_file("/proc/self/oom_score_adj", score);
}

static bool enter_directory(const struct launch *launch) {
    return chdir(launch->spec->cwd) == 0;
}

static bool change_user(const struct launch *launch) {
    const struct dv_spec *spec = launch->spec;
    if (!spec->change_user)
        return true;
    gid_t groups[MAX_GROUPS];
    size_t count = 0;
    for (; count < MAX_GROUPS && spec->groups[count]; count++)
        groups[count] = (gid_t)strtoul(spec->groups[count], NULL, 10);
    return setgroups(count, groups) == 0 && setgid(spec->gid) == 0 && setuid(spec->uid) == 0;
}

static bool tie_to_shim(const struct launch *launch) {
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == launch->shim;
}

static bool execute(const struct launch *launch) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(launch->spec->path, launch->spec->args, launch->spec->env);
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
    {"enter the working directory", enter_directory},
    {"change user", change_user},
    {"tie the task to its shim", tie_to_shim},
    {"execute the program", execute},
};

static _Noreturn void become_task(const struct launch *launch, int report) {
    size_t step = 0;
    while (STEPS[step].run(launch))
        step++;
    /* The shim has this same program at the same address, so the pointer means the same there. */
    struct dv_launch_failure failure = {STEPS[step].name, errno};
    _exit(write(report, &failure, sizeof failure) < 0 ? 126 : 127);
}

pid_t dv_launch(const struct dv_spec *spec, int out, int err, struct dv_launch_failure *failure) {
    struct launch launch = {.spec = spec, .shim = getpid(), .out = out, .err = err};
    int report[2];
    pid_t task = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (task < 0) {
        *failure = (struct dv_launch_failure){"make a process", errno};
        return -1;
    }
    if (task == 0)
        become_task(&launch, report[1]);
    close(report[1]);
    bool failed = read(report[0], failure, sizeof *failure) == sizeof *failure;
    close(report[0]);
    if (failed) {
        waitpid(task, NULL, 0);
        return -1;
    }
    return task;
}
