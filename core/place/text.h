/* text.h - cutting up the operands of constraints. */
#pragma once
#include "core/base/slice.h"

#include <ctype.h>

static inline struct dv_slice dv_slice_after(struct dv_slice text, size_t len) {
    return (struct dv_slice){text.data + len, text.len - len};
}

static inline struct dv_slice dv_slice_trim(struct dv_slice text) {
    while (text.len > 0 && isspace((unsigned char)text.data[0]))
        text = dv_slice_after(text, 1);
    while (text.len > 0 && isspace((unsigned char)text.data[text.len - 1]))
        text.len--;
    return text;
}

/* Takes what comes before the next `separator`. After the last part, `rest` has NULL data. */
static inline struct dv_slice dv_slice_cut(struct dv_slice *rest, char separator) {
    const char *at = memchr(rest->data, separator, rest->len);
    struct dv_slice part = {rest->data, at ? (size_t)(at - rest->data) : rest->len};
    *rest = at ? dv_slice_after(*rest, part.len + 1) : (struct dv_slice){0};
    return part;
}

/* Takes `prefix` off the front, if it is there. */
static inline bool dv_slice_skip(struct dv_slice *text, struct dv_slice prefix) {
    bool found = dv_slice_starts_with(*text, prefix);
    if (found)
        *text = dv_slice_after(*text, prefix.len);
    return found;
}

/* Takes the digits at the front. False if there are none, or they exceed 63 bits. */
static inline bool dv_slice_take_number(struct dv_slice *text, long long *number) {
    size_t len = 0;
    for (*number = 0; len < text->len && isdigit((unsigned char)text->data[len]); len++) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, text->data[len] - '0', number))
            return false;
    }
    *text = dv_slice_after(*text, len);
    return len > 0;
}

static inline bool dv_slice_is_number(struct dv_slice text, long long *number) {
    return dv_slice_take_number(&text, number) && text.len == 0;
}
