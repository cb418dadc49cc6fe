/* The shim: one small process for each run of a task. It starts the task, stores its output, obeys
 * the agent's commands, ends what the task leaves behind and records how it exited. It needs no
 * agent for any of that, and sleeps in one poll() until something happens. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../protocol.h"
#include "descendants.h"
#include "launch.h"
#include "logs.h"
#include "spec.h"
#include "visit.h"

enum { TERM_GRACE_MS = 5000 };

static struct dv_log logs[2];

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* One write, so that a kill leaves the whole text or none of it. */
__attribute__((format(printf, 2, 3))) static bool say(int fd, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return length > 0 && (size_t)length < sizeof text && write(fd, text, (size_t)length) == length;
}

static bool keep_note(const char *note) {
    struct iovec line[] = {{(char *)"note ", 5}, {(char *)note, strlen(note)}, {(char *)"\n", 1}};
    return writev(DV_SHIM_FD_RECORD, line, 3) == (ssize_t)strlen(note) + 6;
}

static bool claim(const struct dv_spec *spec) {
    struct flock owner = {.l_type = F_WRLCK, .l_start = DV_RUN_LOCK_OWNER, .l_len = 1};
    return fcntl(DV_SHIM_FD_RECORD, F_SETLK, &owner) == 0 &&
           say(DV_SHIM_FD_RECORD, "drover-run %d\nclaimed %" PRIu64 " %s\n", DV_RUN_RECORD_VERSION,
               spec->mark, spec->boot_id) &&
           (!spec->note || keep_note(spec->note));
}

static pid_t start(const struct dv_spec *spec) {
    int out = dv_log_open(&logs[0], spec, "stdout");
    int err = out < 0 ? -1 : dv_log_open(&logs[1], spec, "stderr");
    struct dv_launch_failure failure = {.step = "open the log files", .error = errno};
    pid_t task = err < 0 ? -1 : dv_launch(spec, out, err, &failure);
    if (task < 0) {
        say(DV_SHIM_FD_RECORD, "failed cannot %s%s%.256s: %s\n", failure.step,
            failure.subject ? " " : "", failure.subject ? failure.subject : "",
            strerror(failure.error));
        return -1;
    }
    say(DV_SHIM_FD_RECORD, "started %d %" PRId64 "\n", task, now());
    close(out);
    close(err);
    return task;
}

/* A second stop can shorten the grace, but never extends it. */
static void kill_after(uint64_t milliseconds) {
    struct timeval grace = {.tv_sec = (time_t)(milliseconds / 1000),
                            .tv_usec = (suseconds_t)(milliseconds % 1000 * 1000 + 1)};
    struct itimerval timer;
    getitimer(ITIMER_REAL, &timer);
    if (!timerisset(&timer.it_value) || timercmp(&grace, &timer.it_value, <))
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = grace}, NULL);
}

static void obey(pid_t task, uint64_t command) {
    kill(task, (int)(command & DV_SHIM_SIGNAL_MASK));
    if (command & DV_SHIM_STOP)
        kill_after(command >> DV_SHIM_GRACE_SHIFT);
}

/* Reaps adopted orphans too. True once the task itself has ended. */
static bool reap(pid_t task, int *status) {
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG | __WALL)) > 0;) {
        if (pid == task)
            return true;
    }
    return false;
}

/* Returns the task's wait status. */
static int supervise(pid_t task, int signals) {
    for (;;) {
        struct pollfd watched[] = {
            {logs[0].pipe, POLLIN, 0}, {logs[1].pipe, POLLIN, 0}, {signals, POLLIN, 0}};
        poll(watched, 3, -1);
        for (int i = 0; i < 2; i++) {
            if (watched[i].revents)
                dv_log_copy(&logs[i]);
        }
        struct signalfd_siginfo info;
        if (!watched[2].revents || read(signals, &info, sizeof info) != sizeof info)
            continue;
        int status = 0;
        if (info.ssi_signo == SIGCHLD && reap(task, &status))
            return status;
        if (info.ssi_signo == DV_SHIM_CONTROL_SIGNAL) {
            obey(task, info.ssi_ptr);
        } else if (info.ssi_signo == SIGTERM) {
            obey(task, SIGTERM | DV_SHIM_STOP | (uint64_t)TERM_GRACE_MS << DV_SHIM_GRACE_SHIFT);
        } else if (info.ssi_signo == SIGALRM) {
            kill(task, SIGKILL);
        }
    }
}

int main(void) {
    prctl(PR_SET_NAME, "drover-shim");
    close(DV_SHIM_FD_IMAGE);
    for (int fd = DV_SHIM_FD_SPEC; fd < DV_SHIM_FD_IMAGE; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int signals = signalfd(-1, &all, SFD_CLOEXEC);
    struct dv_spec spec;
    if (signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        !dv_spec_load(&spec, DV_SHIM_FD_SPEC) || (!spec.visit && !claim(&spec))) {
        say(DV_SHIM_FD_READY, "%s", strerror(errno));
        return 1;
    }
    if (spec.visit)
        return dv_visit(&spec);
    pid_t task = start(&spec);
    if (task < 0)
        return 1;
    bool durable = spec.durable;
    close(DV_SHIM_FD_READY);
    close(DV_SHIM_FD_SPEC);
    dv_spec_release(&spec);

    int status = supervise(task, signals);
    int64_t ended = now();
    dv_descendants_end();
    dv_log_drain(&logs[0]);
    dv_log_drain(&logs[1]);
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    say(DV_SHIM_FD_RECORD, "exited %d %d %" PRId64 "\n",
        signal ? 128 + signal : WEXITSTATUS(status), signal, ended);
    return durable && fsync(DV_SHIM_FD_RECORD) != 0;
}
