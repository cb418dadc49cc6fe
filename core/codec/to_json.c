#include "core/base/quote.h"
#include "core/codec/codec.h"
#include "core/codec/scalars.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct encoder {
    struct dv_buf *out;
    struct dv_error *err;
    bool reveal;
};

static bool put_value(const struct encoder *e, const struct dv_type *type, struct dv_reader *reader,
                      int depth);

/* Most fields of most records are absent. Their text is padded, so that one move copies it. */
enum { ZERO_ROOM = 8 };
#define ZERO(text) ((struct dv_slice){text "\0\0\0\0\0\0\0", sizeof(text) - 1})

static struct dv_slice zero_of(const struct dv_type *type) {
    switch (type->kind) {
    case DV_KIND_BOOL:
        return ZERO("false");
    case DV_KIND_INT:
    case DV_KIND_UINT:
        return type->spelled ? ZERO("\"\"") : ZERO("0");
    case DV_KIND_FLOAT:
        return ZERO("0.0");
    case DV_KIND_STRING:
        return ZERO("\"\"");
    default:
        return ZERO("null");
    }
}

static void put_integer(struct dv_buf *out, uint64_t magnitude, bool negative) {
    char digits[21], *at = digits + sizeof digits;
    do {
        *--at = (char)('0' + magnitude % 10);
    } while (magnitude /= 10);
    if (negative)
        *--at = '-';
    dv_buf_append(out, at, (size_t)(digits + sizeof digits - at));
}

/* The other scores have six decimals. Smaller numbers are left to printf, for their exponent. */
static bool put_millionths(struct dv_buf *out, double number) {
    double size = fabs(number);
    uint64_t count = size >= 1e-4 && size < 1e9 ? (uint64_t)(size * 1e6 + 0.5) : 0;
    if ((double)count / 1e6 != size)
        return false;
    put_integer(out, count / 1000000, number < 0);
    dv_buf_byte(out, '.');
    for (uint64_t rest = count % 1000000; rest > 0; rest = rest % 100000 * 10)
        dv_buf_byte(out, (char)('0' + rest / 100000));
    return true;
}

/* The shortest text that reads back as the same number, and as a float. */
static bool put_float(const struct encoder *e, double number) {
    /* msgpack can hold these, and what a peer has stored must not make a read fail. */
    if (!isfinite(number)) {
        dv_buf_text(e->out, "null");
        return true;
    }
    /* Most scores are whole, and printf is slow. */
    if (fabs(number) < 1e15 && (double)(int64_t)number == number) {
        put_integer(e->out, (uint64_t)fabs(number), signbit(number));
        dv_buf_text(e->out, ".0");
        return true;
    }
    if (put_millionths(e->out, number))
        return true;
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    dv_buf_text(e->out, text);
    if (!strpbrk(text, ".e"))
        dv_buf_text(e->out, ".0");
    return true;
}

static bool put_string(const struct encoder *e, const struct dv_type *type, struct dv_slice bytes) {
    if (type->kind == DV_KIND_STRING || type->kind == DV_KIND_ANY) {
        dv_quote(e->out, bytes);
        return true;
    }
    if (type->kind == DV_KIND_LIST) {
        dv_buf_byte(e->out, '[');
        for (size_t i = 0; i < bytes.len; i++)
            dv_buf_printf(e->out, i ? ",%u" : "%u", (unsigned char)bytes.data[i]);
        dv_buf_byte(e->out, ']');
        return true;
    }
    int64_t time = 0;
    if (type->kind == DV_KIND_TIME && !dv_time_read(bytes, &time, e->err))
        return false;
    if (type->kind == DV_KIND_TIME && time == 0) {
        dv_buf_text(e->out, "null");
        return true;
    }
    struct dv_buf expanded = {0};
    bool valid = type->kind != DV_KIND_SNAPPY || dv_snappy_expand(&expanded, bytes, e->err);
    dv_buf_byte(e->out, '"');
    if (type->kind == DV_KIND_TIME)
        dv_time_format(e->out, time);
    else
        dv_base64_encode(e->out, type->kind == DV_KIND_SNAPPY ? dv_buf_slice(&expanded) : bytes);
    dv_buf_byte(e->out, '"');
    dv_buf_free(&expanded);
    return valid;
}

static bool is_empty(const struct dv_field *field, struct dv_slice value) {
    if (!value.data)
        return true;
    if (field->type->kind == DV_KIND_OPTIONAL || field->type->kind == DV_KIND_ANY)
        return false;
    static const unsigned char empties[] = {0x00, 0x80, 0x90, 0xa0, 0xc2};
    return memchr(empties, value.data[0], sizeof empties) != NULL;
}

static bool put_record(const struct encoder *e, const struct dv_type *record,
                       struct dv_reader *reader, size_t count, int depth) {
    struct dv_slice values[DV_MOST_FIELDS];
    if (!dv_record_locate(record, reader, count, values, e->err))
        return false;
    char separator = '{';
    for (size_t i = 0; i < record->field_count; i++) {
        const struct dv_field *field = &record->fields[i];
        if (field->secret && !e->reveal)
            values[i].data = NULL;
        if (field->json_name.len == 0 || (field->omit_empty && is_empty(field, values[i])))
            continue;
        char *at = dv_buf_reserve(e->out, field->json_name.len + 4 + ZERO_ROOM);
        at[0] = separator;
        at[1] = '"';
        memcpy(at + 2, field->json_name.data, field->json_name.len);
        at[field->json_name.len + 2] = '"';
        at[field->json_name.len + 3] = ':';
        e->out->len += field->json_name.len + 4;
        separator = ',';
        if (!values[i].data && field->type->kind != DV_KIND_RECORD) {
            struct dv_slice zero = zero_of(field->type);
            memcpy(e->out->data + e->out->len, zero.data, ZERO_ROOM);
            e->out->len += zero.len;
            continue;
        }
        struct dv_reader inner = dv_reader_of(values[i].data ? values[i] : DV_SLICE("\xc0"));
        if (!put_value(e, field->type, &inner, dv_field_depth(field, depth)))
            return dv_path_key(e->err, field->name);
    }
    dv_buf_text(e->out, separator == '{' ? "{}" : "}");
    return true;
}

static bool put_items(const struct encoder *e, const struct dv_type *element,
                      struct dv_reader *reader, struct dv_item head, int depth) {
    bool map = head.tag == DV_ITEM_MAP;
    dv_buf_byte(e->out, map ? '{' : '[');
    for (size_t i = 0; i < head.count; i++) {
        if (i > 0)
            dv_buf_byte(e->out, ',');
        struct dv_slice key = {0};
        if (map) {
            if (!dv_read_key(reader, &key, e->err))
                return false;
            dv_quote(e->out, key);
            dv_buf_byte(e->out, ':');
        }
        if (!put_value(e, element, reader, depth + 1))
            return map ? dv_path_key(e->err, key) : dv_path_index(e->err, i);
    }
    dv_buf_byte(e->out, map ? '}' : ']');
    return true;
}

static bool put_value(const struct encoder *e, const struct dv_type *type, struct dv_reader *reader,
                      int depth) {
    if (reader->at < reader->end && (unsigned char)*reader->at == 0xc0) {
        reader->at++;
        if (type->kind == DV_KIND_RECORD)
            return put_record(e, type, reader, 0, depth);
        struct dv_slice zero = zero_of(type);
        dv_buf_append(e->out, zero.data, zero.len);
        return true;
    }
    if (type->kind == DV_KIND_OPTIONAL)
        type = type->element;
    struct dv_item item;
    if (!dv_read_as(type, reader, &item, e->err))
        return false;
    switch (item.tag) {
    case DV_ITEM_BOOL:
        dv_buf_text(e->out, item.boolean ? "true" : "false");
        return true;
    case DV_ITEM_INT:
        if (type->spelled) {
            dv_buf_byte(e->out, '"');
            dv_span_format(e->out, item.integer);
            dv_buf_byte(e->out, '"');
        } else {
            put_integer(e->out, item.integer < 0 ? -item.big : item.big, item.integer < 0);
        }
        return true;
    case DV_ITEM_BIG:
        put_integer(e->out, item.big, false);
        return true;
    case DV_ITEM_FLOAT:
        return put_float(e, item.number);
    case DV_ITEM_STRING:
        return put_string(e, type, item.bytes);
    default:
        return dv_check_depth(depth, e->err) &&
               (type->kind == DV_KIND_RECORD ? put_record(e, type, reader, item.count, depth)
                                             : put_items(e, type->element, reader, item, depth));
    }
}

bool dv_to_json(const struct dv_type *type, struct dv_slice packed, bool reveal, struct dv_buf *out,
                struct dv_error *err) {
    struct dv_reader reader = dv_reader_of(packed);
    return put_value(&(struct encoder){out, err, reveal}, type, &reader, 1) || dv_path_finish(err);
}

static void new_line(struct dv_buf *out, struct dv_slice indent, int depth) {
    dv_buf_byte(out, '\n');
    while (depth-- > 0)
        dv_buf_append(out, indent.data, indent.len);
}

void dv_json_indent(struct dv_slice text, struct dv_slice indent, struct dv_buf *out) {
    int depth = 0;
    bool quoted = false, opened = false;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];
        if (quoted) {
            dv_buf_byte(out, c);
            if (c == '\\' && i + 1 < text.len)
                dv_buf_byte(out, text.data[++i]);
            quoted = c != '"';
            continue;
        }
        if ((unsigned char)c <= ' ')
            continue;
        bool closing = c == '}' || c == ']';
        depth -= closing;
        if (opened != closing) /* an empty list or object stays on its line */
            new_line(out, indent, depth);
        dv_buf_byte(out, c);
        quoted = c == '"';
        opened = c == '{' || c == '[';
        depth += opened;
        if (c == ',')
            new_line(out, indent, depth);
        else if (c == ':')
            dv_buf_byte(out, ' ');
    }
}
