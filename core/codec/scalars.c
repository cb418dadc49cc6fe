#include "core/codec/scalars.h"

#include "core/base/clock.h"
#include "core/codec/writer.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <mbedtls/base64.h>

#define YEAR_ONE_TO_EPOCH INT64_C(62135596800)

static void split(int64_t time, int64_t *seconds, int64_t *nanoseconds) {
    *seconds = time / DV_SECOND - (time % DV_SECOND < 0);
    *nanoseconds = (time % DV_SECOND + DV_SECOND) % DV_SECOND;
}

static bool join(int64_t seconds, int64_t nanoseconds, int64_t *time, struct dv_error *err) {
    *time = 0;
    if (seconds == -YEAR_ONE_TO_EPOCH && nanoseconds == 0)
        return true;
    if (__builtin_mul_overflow(seconds, DV_SECOND, time) ||
        __builtin_add_overflow(*time, nanoseconds, time))
        return dv_fail(err, ": a time must be between the years 1678 and 2262");
    return true;
}

void dv_time_write(struct dv_buf *out, int64_t time) {
    int64_t seconds, nanoseconds;
    split(time, &seconds, &nanoseconds);
    uint64_t wide = htobe64(time ? (uint64_t)(seconds + YEAR_ONE_TO_EPOCH) : 0);
    uint32_t narrow = htobe32((uint32_t)nanoseconds);
    unsigned char bytes[15] = {[0] = 1, [13] = 0xff, [14] = 0xff}; /* version 1, in UTC */
    memcpy(bytes + 1, &wide, 8);
    memcpy(bytes + 9, &narrow, 4);
    dv_write_string(out, (struct dv_slice){(const char *)bytes, sizeof bytes});
}

bool dv_time_read(struct dv_slice bytes, int64_t *time, struct dv_error *err) {
    *time = 0;
    if (!(bytes.len == 15 && bytes.data[0] == 1) && !(bytes.len == 16 && bytes.data[0] == 2))
        return dv_fail(err, ": want a time in its 15-byte form");
    uint64_t wide;
    uint32_t narrow;
    memcpy(&wide, bytes.data + 1, 8);
    memcpy(&narrow, bytes.data + 9, 4);
    return join((int64_t)(be64toh(wide) - YEAR_ONE_TO_EPOCH), be32toh(narrow), time, err);
}

void dv_time_format(struct dv_buf *out, int64_t time) {
    int64_t seconds, nanoseconds;
    split(time, &seconds, &nanoseconds);
    struct tm utc;
    gmtime_r(&(time_t){seconds}, &utc);
    dv_buf_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d.%09d", utc.tm_year + 1900, utc.tm_mon + 1,
                  utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, (int)nanoseconds);
    while (out->data[out->len - 1] == '0')
        out->len--;
    out->len -= out->data[out->len - 1] == '.';
    dv_buf_byte(out, 'Z');
}

/* Matches `pattern`, in which each run of '0' is a number of that many digits. */
static bool match(struct dv_slice *text, const char *pattern, int *numbers) {
    size_t len = strlen(pattern);
    if (text->len < len)
        return false;
    for (size_t i = 0; i < len; i++) {
        int c = (unsigned char)text->data[i];
        if (pattern[i] == '0' ? !isdigit(c) : toupper(c) != pattern[i])
            return false;
        if (pattern[i] == '0')
            *numbers = *numbers * 10 + c - '0';
        else
            numbers += i > 0;
    }
    *text = (struct dv_slice){text->data + len, text->len - len};
    return true;
}

bool dv_time_parse(struct dv_slice text, int64_t *time, struct dv_error *err) {
    int parts[6] = {0}, zone[2] = {0}, sign = 0;
    int64_t nanoseconds = 0;
    bool valid = match(&text, "0000-00-00T00:00:00", parts);
    if (valid && match(&text, ".", zone)) {
        int digit = 0;
        for (int64_t unit = DV_SECOND / 10; match(&text, "0", &digit); unit /= 10, digit = 0)
            nanoseconds += digit * unit;
    }
    if (valid && !match(&text, "Z", zone)) {
        sign = match(&text, "+00:00", zone) ? 1 : -1;
        valid = sign > 0 || match(&text, "-00:00", memset(zone, 0, sizeof zone));
    }
    struct tm given = {.tm_year = parts[0] - 1900,
                       .tm_mon = parts[1] - 1,
                       .tm_mday = parts[2],
                       .tm_hour = parts[3],
                       .tm_min = parts[4],
                       .tm_sec = parts[5]};
    int64_t seconds = timegm(&given) - sign * (zone[0] * 3600 + zone[1] * 60);
    /* timegm carries a field that is out of range into the next. */
    if (!valid || text.len || given.tm_mon != parts[1] - 1 || given.tm_mday != parts[2] ||
        given.tm_hour != parts[3] || given.tm_min != parts[4])
        return dv_fail(err, ": want a time such as 2006-01-02T15:04:05Z");
    return join(seconds, nanoseconds, time, err);
}

/* A name comes before any other that it starts with. */
static const struct {
    const char *name;
    int64_t size;
} units[] = {{"ms", DV_MILLISECOND}, {"µs", 1000},           {"ns", 1},
             {"us", 1000},           {"μs", 1000},           {"s", DV_SECOND},
             {"m", 60 * DV_SECOND},  {"h", 3600 * DV_SECOND}};

void dv_span_format(struct dv_buf *out, int64_t span) {
    uint64_t rest = span < 0 ? -(uint64_t)span : (uint64_t)span, size = DV_SECOND;
    const uint64_t minute = 60 * DV_SECOND;
    const char *name = "s";
    dv_buf_text(out, span < 0 ? "-" : "");
    if (rest >= 60 * minute)
        dv_buf_printf(out, "%" PRIu64 "h", rest / minute / 60);
    if (rest >= minute)
        dv_buf_printf(out, "%" PRIu64 "m", rest / minute % 60);
    for (size_t i = 0; rest > 0 && rest < size; i++)
        name = units[i].name, size = (uint64_t)units[i].size;
    rest %= minute;
    dv_buf_printf(out, "%" PRIu64 "%s", rest / size, rest % size ? "." : "");
    for (rest %= size; rest > 0; rest %= size) {
        size /= 10;
        dv_buf_byte(out, (char)('0' + rest / size));
    }
    dv_buf_text(out, name);
}

static bool take_text(struct dv_slice *text, const char *prefix) {
    size_t len = strlen(prefix);
    bool found = text->len >= len && memcmp(text->data, prefix, len) == 0;
    if (found)
        *text = (struct dv_slice){text->data + len, text->len - len};
    return found;
}

/* Adds one number with its unit. */
static bool add_term(struct dv_slice *text, int64_t *span) {
    int64_t whole = 0;
    double fraction = 0, place = 1;
    bool digits = false;
    for (int digit = 0; match(text, "0", &digit); digit = 0, digits = true)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, digit, &whole))
            return false;
    if (take_text(text, "."))
        for (int digit = 0; match(text, "0", &digit); digit = 0, digits = true)
            fraction += digit * (place /= 10);
    for (size_t i = 0; digits && i < sizeof units / sizeof *units; i++)
        if (take_text(text, units[i].name))
            return !__builtin_mul_overflow(whole, units[i].size, &whole) &&
                   !__builtin_add_overflow(*span, whole, span) &&
                   !__builtin_add_overflow(*span, llround(fraction * (double)units[i].size), span);
    return false;
}

bool dv_span_parse(struct dv_slice text, int64_t *span, struct dv_error *err) {
    *span = 0;
    if (text.len == 0 || dv_slice_equal(text, DV_SLICE("0")))
        return true;
    bool negative = !take_text(&text, "+") && take_text(&text, "-");
    do {
        if (!add_term(&text, span))
            return dv_fail(err, ": want a duration such as 1h30m");
    } while (text.len > 0);
    *span = negative ? -*span : *span;
    return true;
}

void dv_base64_encode(struct dv_buf *out, struct dv_slice bytes) {
    /* mbedTLS's own runs in constant time, which is too slow for streaming logs. */
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const unsigned char *in = (const unsigned char *)bytes.data;
    char *at = dv_buf_reserve(out, (bytes.len + 2) / 3 * 4);
    for (size_t i = 0; i < bytes.len; i += 3, at += 4, out->len += 4) {
        size_t left = bytes.len - i;
        uint32_t group = in[i] << 16 | (left > 1 ? in[i + 1] << 8 : 0) | (left > 2 ? in[i + 2] : 0);
        at[0] = digits[group >> 18];
        at[1] = digits[group >> 12 & 63];
        at[2] = left > 1 ? digits[group >> 6 & 63] : '=';
        at[3] = left > 2 ? digits[group & 63] : '=';
    }
}

bool dv_base64_decode(struct dv_buf *out, struct dv_slice text, struct dv_error *err) {
    size_t room = text.len / 4 * 3 + 3, len = 0, digits = 0;
    for (size_t i = 0; i < text.len; i++)
        digits += text.data[i] != '\n' && text.data[i] != '\r';
    if (digits % 4 || mbedtls_base64_decode((unsigned char *)dv_buf_reserve(out, room), room, &len,
                                            (const unsigned char *)text.data, text.len) != 0)
        return dv_fail(err, ": not valid base64");
    out->len += len;
    return true;
}

void dv_snappy_write(struct dv_buf *out, struct dv_slice bytes) {
    unsigned char head[16];
    size_t used = 0, rest = bytes.len;
    do {
        head[used++] = (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0);
    } while (rest >>= 7);
    if (bytes.len > 0) {
        head[used++] = 63 << 2; /* a literal with a four-byte length */
        memcpy(head + used, &(uint32_t){htole32((uint32_t)bytes.len - 1)}, 4);
        used += 4;
    }
    msgpack_pack_str(DV_PACKER(out), used + bytes.len);
    dv_buf_append(out, head, used);
    dv_buf_append(out, bytes.data, bytes.len);
}

static bool little_endian(struct dv_slice *rest, size_t width, size_t *value) {
    if (rest->len < width)
        return false;
    *value = 0;
    for (size_t i = 0; i < width; i++)
        *value |= (size_t)(unsigned char)rest->data[i] << 8 * i;
    *rest = (struct dv_slice){rest->data + width, rest->len - width};
    return true;
}

static bool expand_element(struct dv_buf *out, size_t start, struct dv_slice *rest) {
    size_t tag, offset;
    if (!little_endian(rest, 1, &tag))
        return false;
    size_t len = tag >> 2, kind = tag & 3;
    if (kind == 0) {
        if ((len >= 60 && !little_endian(rest, len - 59, &len)) || rest->len <= len)
            return false;
        dv_buf_append(out, rest->data, ++len);
        *rest = (struct dv_slice){rest->data + len, rest->len - len};
        return true;
    }
    if (!little_endian(rest, kind == 3 ? 4 : kind, &offset))
        return false;
    offset |= kind == 1 ? tag >> 5 << 8 : 0;
    if (offset == 0 || offset > out->len - start)
        return false;
    for (len = kind == 1 ? (len & 7) + 4 : len + 1; len > 0; len--)
        dv_buf_byte(out, out->data[out->len - offset]);
    return true;
}

bool dv_snappy_expand(struct dv_buf *out, struct dv_slice block, struct dv_error *err) {
    size_t start = out->len, total = 0, byte = block.len ? 0x80 : 0;
    for (int shift = 0; byte & 0x80 && shift < 35 && little_endian(&block, 1, &byte); shift += 7)
        total |= (byte & 0x7f) << shift;
    bool valid = !(byte & 0x80);
    while (valid && block.len > 0)
        valid = expand_element(out, start, &block) && out->len - start <= total;
    return (valid && out->len - start == total) || dv_fail(err, ": not valid Snappy data");
}
