/* root.h - gives a task its own view of the file system. Nothing is copied.
 *
 * An earlier run, or a sibling task, may have left links in the task's directory, so a mount point
 * is reached one name at a time and never through a link. Needs Linux 5.12. */
#pragma once
#include "spec.h"

/* Moves this process into a new mount namespace with the spec's binds and, if it has one, its
 * root. On failure errno is set, and `subject` names the path at fault. */
[[nodiscard]] bool dv_root_build(const struct dv_spec *spec, const char **subject);
