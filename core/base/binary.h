/* binary.h - the pieces of drover's own stored formats: varints, and bytes with a length. */
#pragma once
#include "core/base/buf.h"

#include <stdint.h>

/* A read that runs past the end, or out of range, sets `failed` and gives zero or empty, as do all
 * later ones. So a caller checks once, when it has read everything. */
struct dv_reader {
    struct dv_slice rest;
    bool failed;
};

static inline void dv_put_uint(struct dv_buf *out, uint64_t value) {
    char *at = dv_buf_reserve(out, 10);
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    out->len = (size_t)(at - out->data);
}

void dv_put_bytes(struct dv_buf *out, struct dv_slice bytes);
void dv_put_text(struct dv_buf *out, const char *text);

static inline uint64_t dv_take_uint(struct dv_reader *in) {
    uint64_t value = 0;
    for (size_t i = 0; i < 10 && i < in->rest.len && !in->failed; i++) {
        uint8_t byte = (uint8_t)in->rest.data[i];
        value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            in->rest = (struct dv_slice){in->rest.data + i + 1, in->rest.len - i - 1};
            return value;
        }
    }
    in->failed = true;
    return 0;
}

static inline uint64_t dv_take_at_most(struct dv_reader *in, uint64_t limit) {
    uint64_t value = dv_take_uint(in);
    in->failed |= value > limit;
    return in->failed ? 0 : value;
}

struct dv_slice dv_take_bytes(struct dv_reader *in);
/* Copies, with a terminating NUL, into `size` bytes. */
void dv_take_text(struct dv_reader *in, char *text, size_t size);

static inline bool dv_took_all(const struct dv_reader *in) {
    return !in->failed && in->rest.len == 0;
}
