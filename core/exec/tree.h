/* tree.h - file operations in directory trees that a task can write to.
 *
 * A task may plant symbolic links, devices and mounts, and swap them at any moment. So nothing
 * here checks a path and then uses it: the kernel confines each lookup. Needs Linux 5.6. */
#pragma once
#include "core/base/error.h"

#include <sys/types.h>

/* Opens `path` for reading, beneath the directory `root`. A file that is neither regular nor a
 * directory is not opened, and its descriptor serves only for fstat. Returns -1 with errno set;
 * EXDEV means that the path leads outside. */
[[nodiscard]] int dv_tree_open(int root, const char *path, bool follow_links);

/* Opens the directory `name` in `parent`. If it is missing, makes it with exactly `mode`. Returns
 * -1 with errno set. */
[[nodiscard]] int dv_tree_make_directory(int parent, const char *name, mode_t mode);

/* Removes a directory of any depth and all in it; a missing one counts as removed. It fails rather
 * than enter another mount. */
[[nodiscard]] bool dv_tree_remove(const char *path, struct dv_error *err);
