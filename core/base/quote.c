#include "core/base/quote.h"

#include <stdint.h>

size_t dv_utf8_sequence(const char *at, const char *end) {
    const unsigned char *bytes = (const unsigned char *)at;
    if (bytes[0] < 0x80)
        return 1;
    size_t len = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || (size_t)(end - at) < len)
        return 0;
    uint32_t point = bytes[0] & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return point >= smallest[len] && point <= 0x10ffff && !surrogate ? len : 0;
}

static void escape(struct dv_buf *out, unsigned char byte) {
    static const char plain[] = "\"\\\n\r\t\b\f", letters[] = "\"\\nrtbf";
    const char *found = byte ? strchr(plain, byte) : NULL;
    if (found)
        dv_buf_append(out, (char[]){'\\', letters[found - plain]}, 2);
    else
        dv_buf_printf(out, "\\u%04x", byte < 0x80 ? byte : 0xfffd);
}

/* Whether eight bytes are all ASCII that needs no escape. A byte that is less than what is taken
 * from it gets its top bit set. */
static bool is_plain(const char *at) {
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t word;
    memcpy(&word, at, sizeof word);
    uint64_t control = (word - ones * 0x20) | (word + ones);
    uint64_t special = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
    return ((word | control | special) & ones * 0x80) == 0;
}

void dv_quote(struct dv_buf *out, struct dv_slice text) {
    const char *run = text.data, *at = run, *end = run + text.len;
    dv_buf_byte(out, '"');
    while (end - at >= 8 && is_plain(at))
        at += 8;
    while (at < end) {
        unsigned char byte = (unsigned char)*at;
        if (byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\') {
            at++;
            continue;
        }
        size_t len = byte >= 0x80 ? dv_utf8_sequence(at, end) : 0;
        if (len) {
            at += len;
            continue;
        }
        dv_buf_append(out, run, (size_t)(at - run));
        escape(out, byte);
        run = ++at;
    }
    dv_buf_append(out, run, (size_t)(at - run));
    dv_buf_byte(out, '"');
}
