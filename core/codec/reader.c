#include "core/codec/reader.h"

static uint64_t big_endian(const unsigned char *bytes, size_t width) {
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | bytes[i];
    return value;
}

/* For the first bytes 0xc0 to 0xdf: the tag, and how many bytes of value or length follow. */
static const struct {
    unsigned char tag, width;
} forms[32] = {
    {DV_ITEM_NIL, 0},       {DV_ITEM_NIL, 0},       {DV_ITEM_BOOL, 0},      {DV_ITEM_BOOL, 0},
    {DV_ITEM_STRING, 1},    {DV_ITEM_STRING, 2},    {DV_ITEM_STRING, 4},    {DV_ITEM_EXTENSION, 1},
    {DV_ITEM_EXTENSION, 2}, {DV_ITEM_EXTENSION, 4}, {DV_ITEM_FLOAT, 4},     {DV_ITEM_FLOAT, 8},
    {DV_ITEM_BIG, 1},       {DV_ITEM_BIG, 2},       {DV_ITEM_BIG, 4},       {DV_ITEM_BIG, 8},
    {DV_ITEM_INT, 1},       {DV_ITEM_INT, 2},       {DV_ITEM_INT, 4},       {DV_ITEM_INT, 8},
    {DV_ITEM_EXTENSION, 0}, {DV_ITEM_EXTENSION, 0}, {DV_ITEM_EXTENSION, 0}, {DV_ITEM_EXTENSION, 0},
    {DV_ITEM_EXTENSION, 0}, {DV_ITEM_STRING, 1},    {DV_ITEM_STRING, 2},    {DV_ITEM_STRING, 4},
    {DV_ITEM_ARRAY, 2},     {DV_ITEM_ARRAY, 4},     {DV_ITEM_MAP, 2},       {DV_ITEM_MAP, 4},
};

static double float_of(uint64_t bits, size_t width) {
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    return width == 4 ? narrow.value : wide.value;
}

/* Moves the reader only if the item is whole. */
[[gnu::always_inline]] static inline enum dv_frame next(struct dv_reader *reader,
                                                        struct dv_item *item) {
    const unsigned char *at = (const unsigned char *)reader->at;
    size_t left = (size_t)(reader->end - reader->at), width = 0;
    if (left-- == 0)
        return DV_FRAME_PARTIAL;
    unsigned first = *at++;
    uint64_t value;
    if (first < 0x80 || first >= 0xe0) {
        *item = (struct dv_item){.tag = DV_ITEM_INT, .integer = (int)first - (first & 0x80) * 2LL};
        reader->at++;
        return DV_FRAME_WHOLE;
    }
    if (first < 0xc0) {
        item->tag = first >= 0xa0 ? DV_ITEM_STRING : first >= 0x90 ? DV_ITEM_ARRAY : DV_ITEM_MAP;
        value = first & (first >= 0xa0 ? 31 : 15);
    } else {
        if (first == 0xc1)
            return DV_FRAME_INVALID;
        item->tag = forms[first - 0xc0].tag;
        width = forms[first - 0xc0].width;
        if (left < width)
            return DV_FRAME_PARTIAL;
        value = big_endian(at, width);
        at += width;
        left -= width;
    }
    switch (item->tag) {
    case DV_ITEM_BOOL:
        item->boolean = first == 0xc3;
        break;
    case DV_ITEM_INT:
        item->integer = width ? (int64_t)(value << (64 - 8 * width)) >> (64 - 8 * width) : 0;
        break;
    case DV_ITEM_BIG:
        item->tag = value > INT64_MAX ? DV_ITEM_BIG : DV_ITEM_INT;
        item->big = value;
        break;
    case DV_ITEM_FLOAT:
        item->number = float_of(value, width);
        break;
    case DV_ITEM_EXTENSION:
        value = 1 + (width ? value : UINT64_C(1) << ((first - 0xd4) & 7));
        [[fallthrough]];
    case DV_ITEM_STRING:
        if (left < value)
            return DV_FRAME_PARTIAL;
        item->bytes = (struct dv_slice){(const char *)at, value};
        at += value;
        break;
    default:
        item->count = value;
    }
    reader->at = (const char *)at;
    return DV_FRAME_WHOLE;
}

static uint64_t children(const struct dv_item *item) {
    return item->tag == DV_ITEM_MAP     ? 2 * item->count
           : item->tag == DV_ITEM_ARRAY ? item->count
                                        : 0;
}

static bool explain(enum dv_frame result, struct dv_error *err) {
    if (result == DV_FRAME_WHOLE)
        return true;
    dv_fail(err, result == DV_FRAME_PARTIAL ? ": the msgpack value is cut short"
                                            : ": byte 0xc1 is not valid in msgpack");
    return false;
}

bool dv_read_item(struct dv_reader *reader, struct dv_item *item, struct dv_error *err) {
    enum dv_frame result = next(reader, item);
    if (result == DV_FRAME_WHOLE && children(item) > (uint64_t)(reader->end - reader->at))
        result = DV_FRAME_PARTIAL;
    return explain(result, err);
}

bool dv_read_any_key(struct dv_reader *reader, struct dv_slice *key, struct dv_error *err) {
    struct dv_item item;
    if (!explain(next(reader, &item), err))
        return false;
    if (item.tag != DV_ITEM_STRING) {
        dv_fail(err, ": a key is not a string");
        return false;
    }
    *key = item.bytes;
    return true;
}

enum dv_frame dv_framer_scan(struct dv_framer *framer, struct dv_slice bytes) {
    struct dv_reader reader = {bytes.data + framer->scanned, bytes.data + bytes.len};
    enum dv_frame result = DV_FRAME_WHOLE;
    uint64_t owed = framer->owed;
    for (struct dv_item item; owed > 0 && (result = next(&reader, &item)) == DV_FRAME_WHOLE;)
        owed += children(&item) - 1;
    *framer = (struct dv_framer){(size_t)(reader.at - bytes.data), owed};
    return result;
}

bool dv_read_skip_any(struct dv_reader *reader, struct dv_error *err) {
    const unsigned char *at = (const unsigned char *)reader->at;
    const unsigned char *end = (const unsigned char *)reader->end;
    for (uint64_t owed = 1; owed > 0; owed--) {
        /* Most of a stored record is short strings, small numbers and small maps. */
        unsigned first = at < end ? *at : 0xc1;
        if ((first & 0xe0) == 0xa0 && (first & 31) < (size_t)(end - at)) {
            at += 1 + (first & 31);
        } else if (first < 0x90) {
            owed += first < 0x80 ? 0 : 2 * (first & 15);
            at++;
        } else {
            struct dv_item item;
            reader->at = (const char *)at;
            enum dv_frame result = next(reader, &item);
            if (result != DV_FRAME_WHOLE)
                return explain(result, err);
            owed += children(&item);
            at = (const unsigned char *)reader->at;
        }
    }
    reader->at = (const char *)at;
    return true;
}

bool dv_check_depth(int depth, struct dv_error *err) {
    int most = depth < DV_FREE_FORM ? DV_MOST_DEPTH : DV_MOST_FREE_DEPTH;
    return depth % DV_FREE_FORM <= most || dv_fail(err, ": nested more than %d deep", most);
}
