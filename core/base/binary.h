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

void dv_put_uint(struct dv_buf *out, uint64_t value);
void dv_put_bytes(struct dv_buf *out, struct dv_slice bytes);
void dv_put_text(struct dv_buf *out, const char *text);

uint64_t dv_take_uint(struct dv_reader *in);
uint64_t dv_take_at_most(struct dv_reader *in, uint64_t limit);
struct dv_slice dv_take_bytes(struct dv_reader *in);
/* Copies, with a terminating NUL, into `size` bytes. */
void dv_take_text(struct dv_reader *in, char *text, size_t size);

static inline bool dv_took_all(const struct dv_reader *in) {
    return !in->failed && in->rest.len == 0;
}
