/* scalars.h - the values whose msgpack and JSON forms differ: times, spans and bytes.
 * A time is nanoseconds since the Unix epoch, and 0 means unset. Messages follow type.h's form. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

#include <stdint.h>

/* Go's 15-byte binary form, as a msgpack string. */
void dv_time_write(struct dv_buf *out, int64_t time);
[[nodiscard]] bool dv_time_read(struct dv_slice bytes, int64_t *time, struct dv_error *err);

/* RFC 3339. It is written in UTC, with no trailing zeros in the fraction. */
void dv_time_format(struct dv_buf *out, int64_t time);
[[nodiscard]] bool dv_time_parse(struct dv_slice text, int64_t *time, struct dv_error *err);

/* Nanoseconds in Go's notation, such as 1h30m0s. Empty text is 0. */
void dv_span_format(struct dv_buf *out, int64_t span);
[[nodiscard]] bool dv_span_parse(struct dv_slice text, int64_t *span, struct dv_error *err);

void dv_base64_encode(struct dv_buf *out, struct dv_slice bytes);
[[nodiscard]] bool dv_base64_decode(struct dv_buf *out, struct dv_slice text, struct dv_error *err);

/* Snappy's block format, as a msgpack string. Only literals are written: payloads are small, and
 * libsnappy would bring in the C++ runtime. */
void dv_snappy_write(struct dv_buf *out, struct dv_slice bytes);
[[nodiscard]] bool dv_snappy_expand(struct dv_buf *out, struct dv_slice block,
                                    struct dv_error *err);
