#include "core/base/quote.h"
#include "core/codec/codec.h"
#include "core/codec/scalars.h"
#include "core/codec/writer.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

struct parser {
    const char *start, *at, *end;
    struct dv_buf *out;
    struct dv_buf text, bytes; /* reused for each string and number */
    struct dv_error *err;
};

static bool parse_value(struct parser *p, const struct dv_type *type, int depth);

static bool syntax_error(struct parser *p, const char *wanted) {
    size_t line = 1, column = 1;
    for (const char *at = p->start; at < p->at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    char found[24] = "the end of the input";
    if (p->at < p->end)
        snprintf(found, sizeof found, isprint((unsigned char)*p->at) ? "'%c'" : "byte 0x%02x",
                 (unsigned char)*p->at);
    return dv_fail(p->err, ": invalid JSON at line %zu, column %zu: want %s, got %s", line, column,
                   wanted, found);
}

/* The next byte that is not white space, or 0 at the end. */
static char peek(struct parser *p) {
    while (p->at < p->end && (*p->at == ' ' || *p->at == '\n' || *p->at == '\t' || *p->at == '\r'))
        p->at++;
    return p->at < p->end ? *p->at : '\0';
}

static bool take(struct parser *p, const char *word) {
    size_t len = strlen(word);
    if ((size_t)(p->end - p->at) < len || memcmp(p->at, word, len) != 0)
        return false;
    p->at += len;
    return true;
}

static bool take_hex(struct parser *p, uint32_t *unit) {
    *unit = 0;
    for (int i = 0; i < 4; i++, p->at++) {
        if (p->at == p->end || !isxdigit((unsigned char)*p->at))
            return syntax_error(p, "a hexadecimal digit");
        *unit = *unit << 4 | (uint32_t)(*p->at <= '9' ? *p->at - '0' : (*p->at | 0x20) - 'a' + 10);
    }
    return true;
}

static void put_utf8(struct dv_buf *out, uint32_t point) {
    if (point >= 0xd800 && point < 0xe000)
        point = 0xfffd; /* half of a pair */
    int extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    dv_buf_byte(out, (int)(extra ? (0xff80U >> extra) | point >> 6 * extra : point));
    while (extra-- > 0)
        dv_buf_byte(out, (int)(0x80 | (point >> 6 * extra & 0x3f)));
}

static bool parse_escape(struct parser *p) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (!take(p, "u")) {
        const char *found = p->at < p->end && *p->at ? strchr(letters, *p->at) : NULL;
        if (!found)
            return syntax_error(p, "an escape such as \\n");
        p->at++;
        dv_buf_byte(&p->text, meanings[found - letters]);
        return true;
    }
    uint32_t point, low;
    if (!take_hex(p, &point))
        return false;
    const char *after = p->at;
    if (point >> 10 == 0xd800 >> 10 && take(p, "\\u") && take_hex(p, &low) &&
        low >> 10 == 0xdc00 >> 10)
        point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
    else
        p->at = after;
    put_utf8(&p->text, point);
    return true;
}

/* The result is valid until the next string or number. */
static bool parse_string(struct parser *p, struct dv_slice *result) {
    *result = DV_SLICE("");
    if (peek(p) != '"')
        return syntax_error(p, "a string");
    const char *run = ++p->at;
    p->text.len = 0;
    while (p->at == p->end || *p->at != '"') {
        if (p->at == p->end || (unsigned char)*p->at < 0x20)
            return syntax_error(p, "the rest of a string");
        size_t len = *p->at == '\\' ? 0 : *p->at & 0x80 ? dv_utf8_sequence(p->at, p->end) : 1;
        p->at += len;
        if (len)
            continue;
        dv_buf_append(&p->text, run, (size_t)(p->at - run));
        if (*p->at++ != '\\')
            put_utf8(&p->text, 0xfffd);
        else if (!parse_escape(p))
            return false;
        run = p->at;
    }
    *result = (struct dv_slice){run, (size_t)(p->at++ - run)};
    if (p->text.len) {
        dv_buf_append(&p->text, result->data, result->len);
        *result = dv_buf_slice(&p->text);
    }
    return true;
}

static bool convert_string(struct parser *p, const struct dv_type *type) {
    struct dv_slice text;
    if (!parse_string(p, &text))
        return false;
    int64_t time;
    switch (type->kind) {
    case DV_KIND_ANY:
    case DV_KIND_STRING:
        dv_write_string(p->out, text);
        return true;
    case DV_KIND_TIME:
        if (!dv_time_parse(text, &time, p->err))
            return false;
        dv_time_write(p->out, time);
        return true;
    case DV_KIND_INT:
        if (!type->spelled)
            return dv_path_mismatch(p->err, type, "a string");
        if (!dv_span_parse(text, &time, p->err))
            return false;
        msgpack_pack_int64(DV_PACKER(p->out), time);
        return true;
    case DV_KIND_BYTES:
    case DV_KIND_SNAPPY:
        p->bytes.len = 0;
        if (!dv_base64_decode(&p->bytes, text, p->err))
            return false;
        (type->kind == DV_KIND_BYTES ? dv_write_string : dv_snappy_write)(p->out,
                                                                          dv_buf_slice(&p->bytes));
        return true;
    default:
        return dv_path_mismatch(p->err, type, "a string");
    }
}

static bool take_digits(struct parser *p) {
    const char *start = p->at;
    while (p->at < p->end && isdigit((unsigned char)*p->at))
        p->at++;
    return p->at > start || syntax_error(p, "a digit");
}

static bool convert_number(struct parser *p, const struct dv_type *type) {
    const char *start = p->at;
    bool negative = take(p, "-");
    if (!take(p, "0") && !take_digits(p))
        return false;
    const char *whole_end = p->at;
    if (take(p, ".") && !take_digits(p))
        return false;
    if (take(p, "e") || take(p, "E")) {
        (void)(take(p, "+") || take(p, "-"));
        if (!take_digits(p))
            return false;
    }
    p->text.len = 0;
    dv_buf_append(&p->text, start, (size_t)(p->at - start));
    dv_buf_byte(&p->text, '\0');

    enum dv_kind kind = type->kind;
    if (p->at == whole_end &&
        (kind == DV_KIND_ANY || kind == DV_KIND_INT || kind == DV_KIND_UINT)) {
        errno = 0;
        uint64_t magnitude = strtoull(p->text.data + negative, NULL, 10);
        uint64_t most = negative ? (kind == DV_KIND_UINT ? 0 : UINT64_C(1) << 63)
                                 : (kind == DV_KIND_INT ? INT64_MAX : UINT64_MAX);
        if (errno == 0 && magnitude <= most) {
            if (negative)
                msgpack_pack_int64(DV_PACKER(p->out), (int64_t)-magnitude);
            else
                msgpack_pack_uint64(DV_PACKER(p->out), magnitude);
            return true;
        }
    }
    double number = strtod(p->text.data, NULL);
    if ((kind == DV_KIND_ANY || kind == DV_KIND_FLOAT) && isfinite(number)) {
        msgpack_pack_double(DV_PACKER(p->out), number);
        return true;
    }
    char got[48];
    snprintf(got, sizeof got, "the number %.30s", p->text.data);
    return dv_path_mismatch(p->err, type, got);
}

static const struct dv_field *find_field(const struct dv_type *record, struct dv_slice name) {
    const struct dv_field *loose = NULL;
    for (size_t i = 0; name.len && i < record->field_count; i++) {
        const struct dv_field *field = &record->fields[i];
        if (field->json_name.len != name.len)
            continue;
        if (dv_slice_equal(field->json_name, name))
            return field;
        if (!loose && strncasecmp(field->json_name.data, name.data, name.len) == 0)
            loose = field;
    }
    return loose;
}

/* One "key": value. Adds to `count` unless the key is unknown. */
static bool parse_member(struct parser *p, const struct dv_type *type, size_t *count, int depth) {
    struct dv_slice key;
    peek(p);
    const char *quote = p->at;
    if (!parse_string(p, &key))
        return false;
    struct dv_slice spelled = {quote + 1, (size_t)(p->at - quote) - 2};
    size_t mark = p->out->len;
    const struct dv_field *field = type->kind == DV_KIND_RECORD ? find_field(type, key) : NULL;
    bool known = field || type->kind != DV_KIND_RECORD;
    dv_write_string(p->out, field ? field->name : key);
    if (peek(p) != ':')
        return syntax_error(p, "':'");
    p->at++;
    if (!parse_value(p,
                     field   ? field->type
                     : known ? type->element
                             : &dv_type_any,
                     field ? dv_field_depth(field, depth) : depth + 1))
        return dv_path_key(p->err, spelled);
    *count += known;
    if (!known)
        p->out->len = mark;
    return true;
}

static bool convert_container(struct parser *p, const struct dv_type *type, int depth) {
    bool map = *p->at++ == '{';
    if (type->kind != DV_KIND_ANY &&
        (map ? type->kind != DV_KIND_MAP && type->kind != DV_KIND_RECORD
             : type->kind != DV_KIND_LIST))
        return dv_path_mismatch(p->err, type, map ? "an object" : "a list");
    if (!dv_check_depth(depth, p->err))
        return false;
    struct dv_header header = dv_write_open(p->out, map, SIZE_MAX);
    size_t count = 0;
    for (bool more = peek(p) != (map ? '}' : ']'); more; peek(p), more = take(p, ",")) {
        if (map && !parse_member(p, type, &count, depth))
            return false;
        if (!map && !parse_value(p, type->element, depth + 1))
            return dv_path_index(p->err, count);
        count += !map;
    }
    dv_write_close(p->out, header, count);
    return take(p, map ? "}" : "]") || syntax_error(p, map ? "',' or '}'" : "',' or ']'");
}

static bool parse_value(struct parser *p, const struct dv_type *type, int depth) {
    if (type->kind == DV_KIND_OPTIONAL)
        type = type->element;
    char first = peek(p);
    if (first == '"')
        return convert_string(p, type);
    if (first == '{' || first == '[')
        return convert_container(p, type, depth);
    if (first == '-' || isdigit((unsigned char)first))
        return convert_number(p, type);
    if (take(p, "null"))
        return msgpack_pack_nil(DV_PACKER(p->out)) == 0;
    if (!take(p, "true") && !take(p, "false"))
        return syntax_error(p, "a value");
    if (type->kind != DV_KIND_BOOL && type->kind != DV_KIND_ANY)
        return dv_path_mismatch(p->err, type, "a boolean");
    return (first == 't' ? msgpack_pack_true : msgpack_pack_false)(DV_PACKER(p->out)) == 0;
}

bool dv_from_json(const struct dv_type *type, struct dv_slice text, struct dv_buf *out,
                  struct dv_error *err) {
    struct parser p = {text.data, text.data, text.data + text.len, out, {0}, {0}, err};
    if (take(&p, "\xff\xfe") || take(&p, "\xfe\xff"))
        return dv_fail(err, "the JSON is in UTF-16: save it as UTF-8");
    if (take(&p, "\xef\xbb\xbf"))
        p.start = p.at;
    bool valid = parse_value(&p, type, 1);
    peek(&p);
    valid = valid && (p.at == p.end || syntax_error(&p, "the end of the input"));
    dv_buf_free(&p.text);
    dv_buf_free(&p.bytes);
    return valid || dv_path_finish(err);
}
