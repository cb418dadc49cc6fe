/* memory.h - allocation that cannot fail.
 * Input is bounded before it is allocated for, so exhaustion is not something that a caller could
 * handle: these end the process, and the durable state recovers as from any crash. */
#pragma once
#include <stddef.h>
#include <stdlib.h>

/* Zeroed memory for `count` items. Release with free(). */
[[gnu::returns_nonnull]] void *dv_alloc(size_t count, size_t size);

/* As realloc, for `count` items. The added part is not zeroed. */
[[gnu::returns_nonnull]] void *dv_resize(void *old, size_t count, size_t size);

/* A copy of `len` bytes, followed by a NUL. */
[[gnu::returns_nonnull]] char *dv_copy(const void *data, size_t len);
