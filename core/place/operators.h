/* operators.h - what each operand of a constraint means. */
#pragma once
#include "core/base/slice.h"

/* For the placer's own use: the left matches a pattern with `*`; is a stored list with a name. */
#define DV_OPERAND_GLOB DV_SLICE("\0glob")
#define DV_OPERAND_LISTS DV_SLICE("\0lists")

/* Set `operand`, zero the rest, and free it afterwards. It keeps the last expression compiled. */
struct dv_comparison {
    struct dv_slice operand, pattern;
    struct dv_regex *regex;
};

/* A side with NULL data is a property that the node lacks. Nothing meets an unknown operand, or a
 * malformed expression. `right` must last as long as the comparison. */
bool dv_comparison_holds(struct dv_comparison *comparison, struct dv_slice left,
                         struct dv_slice right);
void dv_comparison_free(struct dv_comparison *comparison);
