/* visit.h - the shim's other use: it runs one more program inside a task that is running. */
#pragma once
#include "spec.h"

/* Runs the program on this process's standard streams, in the namespaces of the process whose
 * /proc directory is DV_SHIM_FD_TASK if the spec asks for them. Returns its exit code. */
int dv_visit(const struct dv_spec *spec);
