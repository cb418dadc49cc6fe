/* regex.h - regular expressions in Go's syntax, matched by PCRE2.
 * What Go lacks (lookaround, back references and the like) is refused. PCRE2 backtracks, so a
 * search has a budget of steps, and gives up when that is spent. One thread uses a regex at a time.
 */
#pragma once
#include "core/base/error.h"
#include "core/base/slice.h"

struct dv_regex;

/* Returns NULL for a bad pattern. The pattern is not kept. */
struct dv_regex *dv_regex_compile(struct dv_slice pattern, struct dv_error *err);

void dv_regex_free(struct dv_regex *regex);

/* Whether some part of `text` matches. False too if the search failed. */
bool dv_regex_test(struct dv_regex *regex, struct dv_slice text);

enum dv_regex_result { DV_REGEX_END, DV_REGEX_MATCH, DV_REGEX_TOO_COSTLY, DV_REGEX_NOT_UTF8 };

/* Starts a search, which borrows `text`. dv_regex_next then gives its matches, left to right. */
void dv_regex_search(struct dv_regex *regex, struct dv_slice text);
enum dv_regex_result dv_regex_next(struct dv_regex *regex);

/* What a group of the last match holds; group 0 is all of it. `data` is NULL if it took no part. */
struct dv_slice dv_regex_group(const struct dv_regex *regex, size_t group);

/* The steps that the search has taken. */
size_t dv_regex_steps(const struct dv_regex *regex);

/* Counting group 0. */
size_t dv_regex_group_count(const struct dv_regex *regex);

/* The number of a named group, or 0. */
size_t dv_regex_group_named(const struct dv_regex *regex, const char *name);
