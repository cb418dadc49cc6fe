#include "core/codec/type.h"

const struct dv_type dv_type_any = {.kind = DV_KIND_ANY, .element = &dv_type_any};

/* Keys nearly always come in declared order, so the search starts after the previous match. */
static size_t find_field(const struct dv_type *record, struct dv_slice name, size_t from) {
    for (size_t tried = 0, at = from; tried < record->field_count; tried++, at++) {
        if (at == record->field_count)
            at = 0;
        struct dv_slice known = record->fields[at].name;
        if (known.len == name.len && (name.len == 0 || known.data[0] == name.data[0]) &&
            dv_slice_equal(known, name))
            return at;
    }
    return record->field_count;
}

/* The form that nearly every key has. It leaves anything else to the reader. */
static bool take_short_string(struct dv_reader *reader, struct dv_slice *text) {
    size_t left = (size_t)(reader->end - reader->at);
    size_t len = left > 0 ? (unsigned char)*reader->at ^ 0xa0U : 0;
    if (len > 31 || len >= left)
        return false;
    *text = (struct dv_slice){reader->at + 1, len};
    reader->at += 1 + len;
    return true;
}

bool dv_record_locate(const struct dv_type *record, struct dv_reader *reader, size_t count,
                      struct dv_slice *values, struct dv_error *err) {
    memset(values, 0, record->field_count * sizeof *values);
    for (size_t next = 0; count > 0; count--) {
        struct dv_slice key;
        if (!take_short_string(reader, &key) && !dv_read_key(reader, &key, err))
            return false;
        const char *start = reader->at;
        if (!dv_read_skip(reader, err))
            return dv_path_key(err, key);
        size_t at = find_field(record, key, next);
        if (at == record->field_count)
            continue;
        bool nil = (unsigned char)*start == 0xc0;
        values[at] = (struct dv_slice){nil ? NULL : start, (size_t)(reader->at - start)};
        next = at + 1;
    }
    return true;
}

static bool fits(const struct dv_type *type, struct dv_item *item) {
    switch (type->kind) {
    case DV_KIND_ANY:
        return item->tag != DV_ITEM_EXTENSION;
    case DV_KIND_BOOL:
        return item->tag == DV_ITEM_BOOL;
    case DV_KIND_INT:
        return item->tag == DV_ITEM_INT;
    case DV_KIND_UINT:
        return item->tag == DV_ITEM_BIG || (item->tag == DV_ITEM_INT && item->integer >= 0);
    case DV_KIND_FLOAT:
        if (item->tag == DV_ITEM_INT)
            *item = (struct dv_item){.tag = DV_ITEM_FLOAT, .number = (double)item->integer};
        else if (item->tag == DV_ITEM_BIG)
            *item = (struct dv_item){.tag = DV_ITEM_FLOAT, .number = (double)item->big};
        return item->tag == DV_ITEM_FLOAT;
    case DV_KIND_LIST:
        return item->tag == DV_ITEM_ARRAY;
    case DV_KIND_MAP:
    case DV_KIND_RECORD:
        return item->tag == DV_ITEM_MAP;
    default:
        return item->tag == DV_ITEM_STRING;
    }
}

bool dv_read_as(const struct dv_type *type, struct dv_reader *reader, struct dv_item *item,
                struct dv_error *err) {
    static const char *const names[] = {
        [DV_ITEM_BOOL] = "a boolean",
        [DV_ITEM_INT] = "an integer",
        [DV_ITEM_BIG] = "an integer that is too large",
        [DV_ITEM_FLOAT] = "a floating-point number",
        [DV_ITEM_STRING] = "a string",
        [DV_ITEM_ARRAY] = "a list",
        [DV_ITEM_MAP] = "an object",
        [DV_ITEM_EXTENSION] = "a msgpack extension",
    };
    if (!dv_read_item(reader, item, err))
        return false;
    /* Go writes a list of small integers as a byte string. */
    if (type->kind == DV_KIND_LIST && item->tag == DV_ITEM_STRING &&
        type->element->kind == DV_KIND_UINT)
        return true;
    return item->tag == DV_ITEM_NIL || fits(type, item) ||
           dv_path_mismatch(err, type, names[item->tag]);
}

bool dv_path_mismatch(struct dv_error *err, const struct dv_type *type, const char *got) {
    static const char *const names[] = {
        [DV_KIND_ANY] = "a JSON value",
        [DV_KIND_BOOL] = "a boolean",
        [DV_KIND_INT] = "an integer",
        [DV_KIND_UINT] = "an integer that is not negative",
        [DV_KIND_FLOAT] = "a number",
        [DV_KIND_STRING] = "a string",
        [DV_KIND_BYTES] = "a string of bytes",
        [DV_KIND_SNAPPY] = "a string of bytes",
        [DV_KIND_TIME] = "a time",
        [DV_KIND_LIST] = "a list",
        [DV_KIND_MAP] = "an object",
        [DV_KIND_OPTIONAL] = "a value",
        [DV_KIND_RECORD] = "an object",
    };
    return dv_fail(err, ": want %s, got %s", names[type->kind], got);
}

/* A long path gives up its outer steps, so that the cause always fits. */
static bool has_room(const struct dv_error *err) {
    return strlen(err->message) < sizeof err->message / 2;
}

bool dv_path_key(struct dv_error *err, struct dv_slice key) {
    return has_room(err) &&
           dv_fail_within(err, ".%.*s", key.len < 64 ? (int)key.len : 64, key.data);
}

bool dv_path_index(struct dv_error *err, size_t index) {
    return has_room(err) && dv_fail_within(err, "[%zu]", index);
}

bool dv_path_finish(struct dv_error *err) {
    size_t skip = err->message[0] == ':' ? 2 : err->message[0] == '.';
    memmove(err->message, err->message + skip, strlen(err->message + skip) + 1);
    return false;
}
