#include "visit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch.h"

enum { CANNOT_RUN = 126, NOT_FOUND = 127 };

int dv_visit(const struct dv_spec *spec) {
    /* Opening /dev/stdout checks the owner of the pipe or terminal. */
    for (int fd = STDIN_FILENO; spec->change_user && fd <= STDERR_FILENO; fd++) {
        if (fchown(fd, spec->uid, spec->gid) != 0)
            break;
    }
    struct dv_launch_failure failure;
    pid_t child = dv_launch(spec, STDOUT_FILENO, STDERR_FILENO, &failure);
    if (child < 0) {
        dprintf(STDERR_FILENO, "%s: cannot %s: %s\n", spec->args[0], failure.step,
                strerror(failure.error));
        return failure.error == ENOENT ? NOT_FOUND : CANNOT_RUN;
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
