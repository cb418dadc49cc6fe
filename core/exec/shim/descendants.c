#include "descendants.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "directory.h"

/* Reaps the children that have ended; true if others remain. */
static bool any_running(void) {
    pid_t pid;
    do {
        pid = waitpid(-1, NULL, WNOHANG | __WALL);
    } while (pid > 0);
    return pid == 0;
}

static void kill_if_child(uint64_t pid, void *context) {
    bool *killed = context;
    siginfo_t info;
    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return;
    /* A whole group dies at once, so a process that keeps forking cannot stay ahead. The child
     * keeps its group's ID from being reused. */
    pid_t group = getpgid((pid_t)pid);
    if (group > 1 && group != getpid())
        kill(-group, SIGKILL);
    *killed |= kill((pid_t)pid, SIGKILL) == 0;
}

void dv_descendants_end(void) {
    int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (any_running()) {
        bool killed = false;
        dv_directory_each_number(proc, "", kill_if_child, &killed);
        if (!killed)
            break;
        waitpid(-1, NULL, __WALL);
    }
    close(proc);
}
