/* buf.h - a growable run of bytes. A zeroed struct is an empty buffer. */
#pragma once
#include "core/base/slice.h"

struct dv_buf {
    char *data;
    size_t len, capacity;
};

void dv_buf_grow(struct dv_buf *buf, size_t extra);

/* Room for `extra` more bytes; the caller writes them and then raises `len`. */
static inline char *dv_buf_reserve(struct dv_buf *buf, size_t extra) {
    if (!buf->data || buf->capacity - buf->len < extra)
        dv_buf_grow(buf, extra);
    return buf->data + buf->len;
}

static inline void dv_buf_append(struct dv_buf *buf, const void *data, size_t len) {
    if (len == 0)
        return;
    memcpy(dv_buf_reserve(buf, len), data, len);
    buf->len += len;
}

static inline void dv_buf_byte(struct dv_buf *buf, int byte) {
    *dv_buf_reserve(buf, 1) = (char)byte;
    buf->len++;
}

static inline void dv_buf_text(struct dv_buf *buf, const char *text) {
    dv_buf_append(buf, text, strlen(text));
}

static inline struct dv_slice dv_buf_slice(const struct dv_buf *buf) {
    return (struct dv_slice){buf->data ? buf->data : "", buf->len};
}

[[gnu::format(printf, 2, 3)]] void dv_buf_printf(struct dv_buf *buf, const char *format, ...);

/* Removes the first `len` bytes. */
void dv_buf_consume(struct dv_buf *buf, size_t len);

/* Empties the buffer for reuse, giving back its memory if one large use has inflated it. */
void dv_buf_reset(struct dv_buf *buf);

/* Leaves an empty buffer. */
void dv_buf_free(struct dv_buf *buf);
