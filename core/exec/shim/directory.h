/* directory.h - walks a directory without the heap, which the shim never uses. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Call `visit` with N for each entry of directory `fd` that is called `prefix` then the number N.
 */
void dv_directory_each_number(int fd, const char *prefix, void (*visit)(uint64_t n, void *context),
                              void *context);
