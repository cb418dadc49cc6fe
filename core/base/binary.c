#include "core/base/binary.h"

void dv_put_bytes(struct dv_buf *out, struct dv_slice bytes) {
    dv_put_uint(out, bytes.len);
    dv_buf_append(out, bytes.data, bytes.len);
}

void dv_put_text(struct dv_buf *out, const char *text) {
    dv_put_bytes(out, dv_slice_of(text));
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
