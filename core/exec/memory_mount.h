/* memory_mount.h - directories whose files never reach a disk. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Mounts a tmpfs of `size` bytes on the directory `name` in `parent`, unless something is mounted
 * there. No link is followed. False with errno set. */
[[nodiscard]] bool dv_memory_mount(int parent, const char *name, uint64_t size);

/* Its files go as soon as nothing has them open. False with errno set: EINVAL if it is no mount. */
[[nodiscard]] bool dv_memory_unmount(const char *path);
