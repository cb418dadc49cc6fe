/* quantity.h - constraints on devices, whose numbers may have units, as in "4 GiB". */
#pragma once
#include "core/base/slice.h"

/* As dv_comparison_holds, but numbers are compared by value, and only with those of their kind. */
bool dv_quantity_holds(struct dv_slice operand, struct dv_slice left, struct dv_slice right);
