/* library.h - shared libraries that are loaded on first use, so that no start pays for them. */
#pragma once
#include "core/base/error.h"

#include <stddef.h>

struct dv_symbol {
    const char *name;
    void *slot; /* a function pointer to fill */
};

struct dv_library {
    const char *const *files;        /* to try in order; ends with NULL */
    const struct dv_symbol *symbols; /* ends with a NULL name */
    bool loaded;
};

/* Fills the slots, once. Thread-safe. */
[[nodiscard]] bool dv_library_load(struct dv_library *library, struct dv_error *err);
