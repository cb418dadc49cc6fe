#include "core/place/operators.h"

#include "core/base/binary.h"
#include "core/base/regex.h"
#include "core/place/text.h"
#include "core/place/version.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static bool parse_integer(struct dv_slice text, long long *number) {
    bool negative = dv_slice_skip(&text, DV_SLICE("-"));
    if (!negative)
        dv_slice_skip(&text, DV_SLICE("+"));
    if (!dv_slice_is_number(text, number))
        return false;
    *number = negative ? -*number : *number;
    return true;
}

static bool parse_float(struct dv_slice text, double *number) {
    char copy[128], *end;
    if (text.len == 0 || text.len >= sizeof copy || isspace((unsigned char)text.data[0]))
        return false;
    memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    errno = 0;
    *number = strtod(copy, &end);
    bool bare_hex = strpbrk(copy, "xX") && !strpbrk(copy, "pP");
    return end == copy + text.len && !bare_hex && !(errno == ERANGE && isinf(*number));
}

enum { LESS = 1, SAME = 2, MORE = 4 };

static int order_of(struct dv_slice left, struct dv_slice right) {
    long long a, b;
    double x, y;
    if (parse_integer(left, &a) && parse_integer(right, &b))
        return a < b ? LESS : a > b ? MORE : SAME;
    if (parse_float(left, &x) && parse_float(right, &y))
        return x < y ? LESS : x > y ? MORE : x == y ? SAME : 0;
    int order = dv_slice_compare(left, right);
    return order < 0 ? LESS : order > 0 ? MORE : SAME;
}

static bool set_has(struct dv_slice set, struct dv_slice item) {
    while (set.data) {
        if (dv_slice_equal(dv_slice_trim(dv_slice_cut(&set, ',')), item))
            return true;
    }
    return false;
}

static bool set_contains(struct dv_slice set, struct dv_slice items, bool all) {
    while (items.data) {
        if (set_has(set, dv_slice_trim(dv_slice_cut(&items, ','))) != all)
            return !all;
    }
    return all;
}

static bool lists(struct dv_slice list, struct dv_slice name) {
    for (struct dv_reader in = {.rest = list}; in.rest.len > 0 && !in.failed;) {
        if (dv_slice_equal(dv_take_bytes(&in), name))
            return true;
    }
    return false;
}

static bool matches_glob(struct dv_slice text, struct dv_slice pattern) {
    if (!dv_slice_skip(&text, dv_slice_cut(&pattern, '*')))
        return false;
    while (pattern.data) {
        struct dv_slice part = dv_slice_cut(&pattern, '*');
        if (!pattern.data)
            return part.len <= text.len &&
                   dv_slice_equal(dv_slice_after(text, text.len - part.len), part);
        const char *at = memmem(text.data, text.len, part.data, part.len);
        if (!at)
            return false;
        text = dv_slice_after(text, (size_t)(at - text.data) + part.len);
    }
    return text.len == 0;
}

static bool matches_regex(struct dv_comparison *comparison, struct dv_slice text,
                          struct dv_slice pattern) {
    if (comparison->pattern.data != pattern.data) {
        dv_comparison_free(comparison);
        comparison->pattern = pattern;
        comparison->regex = dv_regex_compile(pattern, &(struct dv_error){0});
    }
    return comparison->regex && dv_regex_test(comparison->regex, text);
}

void dv_comparison_free(struct dv_comparison *comparison) {
    if (comparison->regex)
        dv_regex_free(comparison->regex);
}

bool dv_comparison_holds(struct dv_comparison *comparison, struct dv_slice left,
                         struct dv_slice right) {
#define IS(name) dv_slice_equal(comparison->operand, DV_SLICE(name))
    bool both = left.data && right.data;
    if (IS("is_set") || IS("is_not_set"))
        return IS("is_set") == (left.data != NULL);
    if (IS("!=") || IS("not"))
        return both ? !dv_slice_equal(left, right) : left.data || right.data;
    if (!both)
        return false;
    if (IS("=") || IS("==") || IS("is"))
        return dv_slice_equal(left, right);
    if (IS("<") || IS("<="))
        return order_of(left, right) & (IS("<") ? LESS : LESS | SAME);
    if (IS(">") || IS(">="))
        return order_of(left, right) & (IS(">") ? MORE : MORE | SAME);
    if (IS("set_contains") || IS("set_contains_all") || IS("set_contains_any"))
        return set_contains(left, right, !IS("set_contains_any"));
    if (IS("version") || IS("semver"))
        return dv_version_meets(left, right, IS("semver"));
    if (IS("regexp"))
        return matches_regex(comparison, left, right);
    if (dv_slice_equal(comparison->operand, DV_OPERAND_GLOB))
        return matches_glob(left, right);
    return dv_slice_equal(comparison->operand, DV_OPERAND_LISTS) && lists(left, right);
#undef IS
}
