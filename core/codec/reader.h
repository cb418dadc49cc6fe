/* reader.h - reads msgpack in place, allocating nothing.
 * msgpack-c's own unpacker reserves memory for whatever a header claims, so it cannot be given a
 * peer's bytes. Here a count is checked against what remains. Messages follow type.h's form. */
#pragma once
#include "core/base/error.h"
#include "core/base/slice.h"

#include <stdint.h>

/* How deeply lists and objects may nest, in either format. */
enum { DV_MOST_DEPTH = 100 };

/* A free-form map is stored, and then sent inside other records. So that whatever is accepted once
 * fits everywhere, its depth is counted afresh, from DV_FREE_FORM, and has a lower limit. */
enum { DV_FREE_FORM = 1000, DV_MOST_FREE_DEPTH = 64 };

struct dv_reader {
    const char *at, *end;
};

enum dv_item_tag {
    DV_ITEM_NIL,
    DV_ITEM_BOOL,
    DV_ITEM_INT,
    DV_ITEM_BIG, /* above INT64_MAX */
    DV_ITEM_FLOAT,
    DV_ITEM_STRING, /* str or bin */
    DV_ITEM_ARRAY,
    DV_ITEM_MAP,
    DV_ITEM_EXTENSION,
};

struct dv_item {
    enum dv_item_tag tag;
    union {
        bool boolean;
        int64_t integer;
        uint64_t big;
        double number;
        struct dv_slice bytes;
        size_t count; /* of the items or pairs that follow */
    };
};

static inline struct dv_reader dv_reader_of(struct dv_slice bytes) {
    return (struct dv_reader){bytes.data, bytes.data + bytes.len};
}

[[nodiscard]] bool dv_read_item(struct dv_reader *reader, struct dv_item *item,
                                struct dv_error *err);

[[nodiscard]] bool dv_read_any_key(struct dv_reader *reader, struct dv_slice *key,
                                   struct dv_error *err);
[[nodiscard]] bool dv_read_skip_any(struct dv_reader *reader, struct dv_error *err);

/* Most items are strings of under 32 bytes, which need no call. False for any other. */
static inline bool dv_read_short_string(struct dv_reader *reader, struct dv_slice *bytes) {
    if (reader->at == reader->end)
        return false;
    size_t len = (size_t)(unsigned char)*reader->at - 0xa0;
    if (len >= 32 || len >= (size_t)(reader->end - reader->at))
        return false;
    *bytes = (struct dv_slice){reader->at + 1, len};
    reader->at += len + 1;
    return true;
}

/* Reads a map's key, which must be a string. */
[[nodiscard]] static inline bool dv_read_key(struct dv_reader *reader, struct dv_slice *key,
                                             struct dv_error *err) {
    return dv_read_short_string(reader, key) || dv_read_any_key(reader, key, err);
}

/* Passes over one whole value. */
[[nodiscard]] static inline bool dv_read_skip(struct dv_reader *reader, struct dv_error *err) {
    return dv_read_short_string(reader, &(struct dv_slice){0}) || dv_read_skip_any(reader, err);
}

/* Fails past DV_MOST_DEPTH, or DV_MOST_FREE_DEPTH. */
[[nodiscard]] bool dv_check_depth(int depth, struct dv_error *err);

/* Finds where a value ends in a stream that arrives in pieces, looking at each byte once. */
struct dv_framer {
    size_t scanned; /* bytes known to belong to the value */
    uint64_t owed;  /* items still to come; start at 1 */
};

enum dv_frame { DV_FRAME_WHOLE, DV_FRAME_PARTIAL, DV_FRAME_INVALID };

/* `bytes` is all that has arrived, from the start of the value. */
enum dv_frame dv_framer_scan(struct dv_framer *framer, struct dv_slice bytes);
