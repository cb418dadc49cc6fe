/* slice.h - a borrowed run of bytes that carries its length. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct dv_slice {
    const char *data;
    size_t len;
};

#define DV_SLICE(literal) ((struct dv_slice){"" literal, sizeof(literal) - 1})
#define DV_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define DV_CONTAINER(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer) - (offsetof(type, member))))

static inline struct dv_slice dv_slice_of(const char *text) {
    return (struct dv_slice){text, strlen(text)};
}

static inline bool dv_slice_starts_with(struct dv_slice s, struct dv_slice prefix) {
    return s.len >= prefix.len && (prefix.len == 0 || memcmp(s.data, prefix.data, prefix.len) == 0);
}

static inline bool dv_slice_equal(struct dv_slice a, struct dv_slice b) {
    return a.len == b.len && dv_slice_starts_with(a, b);
}

/* Byte order, as memcmp; a prefix sorts first. */
static inline int dv_slice_compare(struct dv_slice a, struct dv_slice b) {
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}
