/* descendants.h - ends everything that the task started.
 *
 * The shim is a subreaper: a process whose parent dies becomes its child, whatever session it is
 * in. So killing children until none is left reaches every descendant, with no privilege or
 * cgroup, and never the wrong process, since a child's PID is not reused before it is reaped. */
#pragma once

/* Returns when no child is left, or only ones that the shim is not allowed to kill. */
void dv_descendants_end(void);
