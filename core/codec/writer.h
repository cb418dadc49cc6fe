/* writer.h - appends msgpack to a buffer, with msgpack-c. */
#pragma once
#include "core/base/buf.h"

#include <msgpack.h>

static inline int dv_write_callback(void *buf, const char *data, size_t len) {
    dv_buf_append(buf, data, len);
    return 0;
}

/* For msgpack-c's own functions: msgpack_pack_nil(DV_PACKER(out)). */
#define DV_PACKER(buf) (&(msgpack_packer){(buf), dv_write_callback})

static inline void dv_write_string(struct dv_buf *out, struct dv_slice bytes) {
    if (bytes.len < 32)
        dv_buf_byte(out, 0xa0 | (int)bytes.len);
    else
        msgpack_pack_str(DV_PACKER(out), bytes.len);
    dv_buf_append(out, bytes.data, bytes.len);
}

/* A map or array whose count is known only afterwards. Its header is sized for `most` entries. */
struct dv_header {
    size_t offset, width;
    bool map;
};

static inline struct dv_header dv_write_open(struct dv_buf *out, bool map, size_t most) {
    struct dv_header header = {out->len, most < 16 ? 0 : most <= UINT16_MAX ? 2 : 4, map};
    dv_buf_reserve(out, 1 + header.width);
    out->len += 1 + header.width;
    return header;
}

static inline void dv_write_close(struct dv_buf *out, struct dv_header header, size_t count) {
    unsigned char *at = (unsigned char *)out->data + header.offset;
    if (header.width == 0)
        at[0] = (unsigned char)((header.map ? 0x80 : 0x90) | count);
    else
        at[0] = (unsigned char)((header.map ? 0xde : 0xdc) + (header.width == 4));
    for (size_t i = header.width; i > 0; i--, count >>= 8)
        at[i] = (unsigned char)count;
}
