/* confine.h - a process that is about to handle untrusted input gives up what it does not need. */
#pragma once
#include "core/base/error.h"

#include <stddef.h>
#include <sys/types.h>

struct dv_allowance {
    const char *path;  /* passed over if it does not exist */
    const char *modes; /* of r (read), w (write), c (create and remove) and x (execute) */
};

struct dv_confinement {
    const char *home; /* becomes the working directory, in which everything is allowed */
    uid_t uid;        /* root becomes this user, and gives it the home */
    gid_t gid;
    bool limit_paths; /* with Landlock, if the kernel has it */
    const struct dv_allowance *allowances;
    size_t allowance_count;
};

/* It binds this thread, and those that it starts. The process then dies with its parent. */
[[nodiscard]] bool dv_confine(const struct dv_confinement *confinement, struct dv_error *err);
