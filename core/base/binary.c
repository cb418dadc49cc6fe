#include "core/base/binary.h"

void dv_put_uint(struct dv_buf *out, uint64_t value) {
    char *at = dv_buf_reserve(out, 10);
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    out->len = (size_t)(at - out->data);
}

void dv_put_bytes(struct dv_buf *out, struct dv_slice bytes) {
    dv_put_uint(out, bytes.len);
    dv_buf_append(out, bytes.data, bytes.len);
}

void dv_put_text(struct dv_buf *out, const char *text) {
    dv_put_bytes(out, dv_slice_of(text));
}

uint64_t dv_take_uint(struct dv_reader *in) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->rest.len > 0 && !in->failed; shift += 7) {
        uint8_t byte = (uint8_t)*in->rest.data++;
        in->rest.len--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->failed = true;
    return 0;
}

uint64_t dv_take_at_most(struct dv_reader *in, uint64_t limit) {
    uint64_t value = dv_take_uint(in);
    in->failed |= value > limit;
    return in->failed ? 0 : value;
}

struct dv_slice dv_take_bytes(struct dv_reader *in) {
    uint64_t len = dv_take_uint(in);
    in->failed |= len > in->rest.len;
    if (in->failed)
        return DV_SLICE("");
    struct dv_slice bytes = {in->rest.data, len};
    in->rest = (struct dv_slice){bytes.data + len, in->rest.len - len};
    return bytes;
}

void dv_take_text(struct dv_reader *in, char *text, size_t size) {
    struct dv_slice bytes = dv_take_bytes(in);
    in->failed |= bytes.len >= size || memchr(bytes.data, '\0', bytes.len);
    size_t len = in->failed ? 0 : bytes.len;
    memcpy(text, bytes.data, len);
    text[len] = '\0';
}
