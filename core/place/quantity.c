#include "core/place/quantity.h"

#include "core/base/memory.h"
#include "core/place/operators.h"
#include "core/place/text.h"

#include <stdio.h>
#include <stdlib.h>

enum kind { PLAIN, BYTES, BYTE_RATE, HERTZ, WATTS };

static const struct {
    const char *name;
    enum kind kind;
    double factor;
} units[] = {
    {"", PLAIN, 1},         {"KiB", BYTES, 0x1p10}, {"MiB", BYTES, 0x1p20}, {"GiB", BYTES, 0x1p30},
    {"TiB", BYTES, 0x1p40}, {"PiB", BYTES, 0x1p50}, {"EiB", BYTES, 0x1p60}, {"kB", BYTES, 1e3},
    {"KB", BYTES, 1e3},     {"MB", BYTES, 1e6},     {"GB", BYTES, 1e9},     {"TB", BYTES, 1e12},
    {"PB", BYTES, 1e15},    {"EB", BYTES, 1e18},    {"MHz", HERTZ, 1},      {"GHz", HERTZ, 1e3},
    {"mW", WATTS, 1},       {"W", WATTS, 1e3},      {"kW", WATTS, 1e6},     {"MW", WATTS, 1e9},
    {"GW", WATTS, 1e12},
};

struct quantity {
    enum kind kind;
    char digits[32]; /* in the kind's base unit, and rounded so that 1.1 GB is 1100 MB */
};

static bool parse(struct dv_slice text, struct quantity *quantity) {
    char copy[64] = "", *end;
    if (text.len == 0 || text.len >= sizeof copy)
        return false;
    memcpy(copy, text.data, text.len);
    double number = strtod(copy, &end);
    if (end == copy || strspn(copy, "+-.0123456789eE") < (size_t)(end - copy))
        return false;
    struct dv_slice unit = dv_slice_trim(dv_slice_of(end));
    bool rate = unit.len > 2 && memcmp(unit.data + unit.len - 2, "/s", 2) == 0;
    unit.len -= rate ? 2 : 0;
    for (size_t i = 0; i < DV_COUNT(units); i++) {
        if (dv_slice_equal(unit, dv_slice_of(units[i].name)) && (!rate || units[i].kind == BYTES)) {
            quantity->kind = rate ? BYTE_RATE : units[i].kind;
            return snprintf(quantity->digits, sizeof quantity->digits, "%.15g",
                            number * units[i].factor) > 0;
        }
    }
    return false;
}

static bool compares_values(struct dv_slice operand) {
    return dv_slice_equal(operand, DV_SLICE("is")) || dv_slice_equal(operand, DV_SLICE("not")) ||
           (operand.len > 0 && ispunct((unsigned char)operand.data[0]));
}

bool dv_quantity_holds(struct dv_slice operand, struct dv_slice left, struct dv_slice right) {
    struct quantity a, b;
    if (compares_values(operand) && parse(left, &a) && parse(right, &b)) {
        if (a.kind != b.kind)
            return false;
        left = dv_slice_of(a.digits);
        right = dv_slice_of(b.digits);
    }
    struct dv_comparison comparison = {.operand = operand};
    bool holds = dv_comparison_holds(&comparison, left, right);
    dv_comparison_free(&comparison);
    return holds;
}
