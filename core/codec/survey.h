/* survey.h - measures text in HCL or JSON without building anything, so that what is past a limit
 * is refused before it is parsed. It checks no syntax. */
#pragma once
#include "core/base/slice.h"

struct dv_survey_limits {
    size_t tokens;   /* names, values and marks */
    size_t nesting;  /* brackets and template sequences inside one another */
    size_t elements; /* written inside one pair of square brackets, with nested ones */
};

enum dv_survey_result { DV_WITHIN_LIMITS, DV_PAST_TOKENS, DV_PAST_NESTING, DV_PAST_ELEMENTS };

/* `where` is set to the offset at which a limit was passed. */
enum dv_survey_result dv_survey(struct dv_slice text, bool json, struct dv_survey_limits limits,
                                size_t *where);
