/* type.h - the compiled form of a schema: what the codecs walk instead of generated code.
 * Types are built once (by core/script, from lua/schema) and never change afterwards. */
#pragma once
#include "core/base/error.h"
#include "core/codec/reader.h"

enum { DV_MOST_FIELDS = 128 };

enum dv_kind {
    DV_KIND_ANY,
    DV_KIND_BOOL,
    DV_KIND_INT,
    DV_KIND_UINT,
    DV_KIND_FLOAT,
    DV_KIND_STRING,
    DV_KIND_BYTES,  /* base64 in JSON */
    DV_KIND_SNAPPY, /* bytes that are compressed in msgpack */
    DV_KIND_TIME,
    DV_KIND_LIST,
    DV_KIND_MAP,
    DV_KIND_OPTIONAL,
    DV_KIND_RECORD,
};

struct dv_field {
    struct dv_slice name;      /* in msgpack */
    struct dv_slice json_name; /* needs no escaping; empty if the field is absent from JSON */
    struct dv_slice preset;    /* the default, as msgpack; empty if there is none */
    const struct dv_type *type;
    bool omit_empty, secret;
    bool free_form; /* a map of anything */
};

struct dv_type {
    enum dv_kind kind;
    bool spelled; /* an integer of nanoseconds that JSON has as text, such as "1h30m0s" */
    const struct dv_type *element; /* of a list, map or optional; DV_KIND_ANY's is itself */
    const struct dv_field *fields;
    size_t field_count;
};

extern const struct dv_type dv_type_any;

/* For dv_check_depth, in a record at `depth`. */
static inline int dv_field_depth(const struct dv_field *field, int depth) {
    return field->free_form ? DV_FREE_FORM + 1 : depth + 1;
}

/* Reads the `count` entries of a record's map. `values[i]` is then the encoded value of field i, or
 * has no data if that is absent or nil. Unknown keys are passed over. */
[[nodiscard]] bool dv_record_locate(const struct dv_type *record, struct dv_reader *reader,
                                    size_t count, struct dv_slice *values, struct dv_error *err);

/* Reads the next item and checks that it can stand for `type`, which is not optional. Nil always
 * can. An integer that stands for a float is converted. */
[[nodiscard]] bool dv_read_as(const struct dv_type *type, struct dv_reader *reader,
                              struct dv_item *item, struct dv_error *err);

/* Errors name their place, as in "Groups[2].Count: want an integer, got a string". The innermost
 * call starts the message with ": ", each level on the way out adds its step, and the outermost
 * ends with dv_path_finish. All return false. */
bool dv_path_mismatch(struct dv_error *err, const struct dv_type *type, const char *got);
bool dv_path_key(struct dv_error *err, struct dv_slice key);
bool dv_path_index(struct dv_error *err, size_t index);
bool dv_path_finish(struct dv_error *err);
