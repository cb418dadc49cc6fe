/* local.h - Unix sockets in directories that others can write to. */
#pragma once
#include <sys/types.h>

/* Binds a stream socket in place of the entry `name` of `directory`, following no link, however
 * long the directory's path is. `owner` may be -1. Returns the descriptor, or -1 with errno set. */
[[nodiscard]] int dv_local_bind(int directory, const char *name, mode_t mode, uid_t owner);
