#include "core/base/memory.h"

#include <stdio.h>
#include <string.h>

static void *checked(void *memory) {
    if (!memory) {
        fputs("drover: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *dv_alloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *dv_resize(void *old, size_t count, size_t size) {
    return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *dv_copy(const void *data, size_t len) {
    char *copy = checked(malloc(len + 1));
    if (len)
        memcpy(copy, data, len);
    copy[len] = '\0';
    return copy;
}
