#include "core/codec/codec.h"
#include "core/codec/writer.h"

struct projector {
    struct dv_buf *out;
    struct dv_error *err;
    bool reveal;
};

static bool holds_records(const struct dv_type *type) {
    while (type->kind != DV_KIND_ANY && type->element)
        type = type->element;
    return type->kind == DV_KIND_RECORD;
}

static bool copy_value(const struct projector *p, const struct dv_type *type,
                       struct dv_reader *reader, int depth);

static bool copy_record(const struct projector *p, const struct dv_type *record,
                        struct dv_reader *reader, size_t count, int depth) {
    struct dv_slice values[DV_MOST_FIELDS];
    if (!dv_record_locate(record, reader, count, values, p->err))
        return false;
    struct dv_header header = dv_write_open(p->out, true, record->field_count);
    size_t kept = 0;
    for (size_t i = 0; i < record->field_count; i++) {
        const struct dv_field *field = &record->fields[i];
        if (!values[i].data || (field->secret && !p->reveal))
            continue;
        kept++;
        dv_write_string(p->out, field->name);
        struct dv_reader inner = dv_reader_of(values[i]);
        if (!copy_value(p, field->type, &inner, dv_field_depth(field, depth)))
            return dv_path_key(p->err, field->name);
    }
    dv_write_close(p->out, header, kept);
    return true;
}

static bool copy_value(const struct projector *p, const struct dv_type *type,
                       struct dv_reader *reader, int depth) {
    const char *start = reader->at;
    if (type->kind == DV_KIND_OPTIONAL)
        type = type->element;
    struct dv_item item = {.tag = DV_ITEM_NIL};
    if (!(holds_records(type) ? dv_read_as(type, reader, &item, p->err)
                              : dv_read_skip(reader, p->err)) ||
        !dv_check_depth(depth, p->err))
        return false;
    if (item.tag == DV_ITEM_MAP && type->kind == DV_KIND_RECORD)
        return copy_record(p, type, reader, item.count, depth);
    dv_buf_append(p->out, start, (size_t)(reader->at - start));
    for (size_t i = 0; item.tag != DV_ITEM_NIL && i < item.count; i++) {
        struct dv_slice key = {0};
        if (item.tag == DV_ITEM_MAP) {
            if (!dv_read_key(reader, &key, p->err))
                return false;
            dv_write_string(p->out, key);
        }
        if (!copy_value(p, type->element, reader, depth + 1))
            return key.data ? dv_path_key(p->err, key) : dv_path_index(p->err, i);
    }
    return true;
}

bool dv_project(const struct dv_type *type, struct dv_slice packed, bool reveal, struct dv_buf *out,
                struct dv_error *err) {
    struct dv_reader reader = dv_reader_of(packed);
    return copy_value(&(struct projector){out, err, reveal}, type, &reader, 1) ||
           dv_path_finish(err);
}
