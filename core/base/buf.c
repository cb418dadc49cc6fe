#include "core/base/buf.h"

#include "core/base/memory.h"

#include <assert.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

enum { SMALLEST = 64, LARGEST_KEPT = 256 * 1024 };

void dv_buf_grow(struct dv_buf *buf, size_t extra) {
    assert(extra < SIZE_MAX / 2 - buf->len);
    size_t capacity = buf->capacity ? buf->capacity * 2 : SMALLEST;
    if (capacity < buf->len + extra)
        capacity = buf->len + extra;
    buf->data = dv_resize(buf->data, capacity, 1);
    buf->capacity = capacity;
}

void dv_buf_printf(struct dv_buf *buf, const char *format, ...) {
    for (size_t room = SMALLEST;;) {
        va_list arguments;
        va_start(arguments, format);
        int needed = vsnprintf(dv_buf_reserve(buf, room), room, format, arguments);
        va_end(arguments);
        assert(needed >= 0);
        if ((size_t)needed < room) {
            buf->len += (size_t)needed;
            return;
        }
        room = (size_t)needed + 1;
    }
}

void dv_buf_consume(struct dv_buf *buf, size_t len) {
    assert(len <= buf->len);
    buf->len -= len;
    if (buf->len && len)
        memmove(buf->data, buf->data + len, buf->len);
}

void dv_buf_reset(struct dv_buf *buf) {
    if (buf->capacity > LARGEST_KEPT)
        dv_buf_free(buf);
    buf->len = 0;
}

void dv_buf_free(struct dv_buf *buf) {
    free(buf->data);
    *buf = (struct dv_buf){0};
}
