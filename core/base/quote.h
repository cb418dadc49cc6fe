/* quote.h - writes bytes as a JSON string. */
#pragma once
#include "core/base/buf.h"

/* Bytes that are not UTF-8 become U+FFFD. */
void dv_quote(struct dv_buf *out, struct dv_slice text);

/* The length of the valid UTF-8 sequence at `at`, which is before `end`; 0 if there is none. */
size_t dv_utf8_sequence(const char *at, const char *end);
