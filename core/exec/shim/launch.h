/* launch.h - turns a child of the shim into the task. */
#pragma once
#include <sys/types.h>

#include "spec.h"

struct dv_launch_failure {
    const char *step;    /* static text, such as "enter the working directory" */
    const char *subject; /* the path at fault, or NULL */
    int error;           /* an errno value */
};

/* Start the task with `out` and `err` as its output. Returns its PID once its program is running,
 * or -1 with `failure` filled and no process left. The task is killed if the shim dies. */
[[nodiscard]] pid_t dv_launch(const struct dv_spec *spec, int out, int err,
                              struct dv_launch_failure *failure);
