/* error.h - why a call failed, in words for the user.
 * A function that can fail returns false (or NULL) and fills the caller's dv_error. */
#pragma once
#include <stdbool.h>

struct dv_error {
    int code; /* an errno value, or 0 */
    char message[508];
};

/* Each returns false, so that a caller can write `return dv_fail(err, ...)`. */
[[gnu::format(printf, 2, 3)]] bool dv_fail(struct dv_error *err, const char *format, ...);

/* Appends ": " and the text for the current errno. */
[[gnu::format(printf, 2, 3)]] bool dv_fail_errno(struct dv_error *err, const char *format, ...);

/* Puts text in front of the message that a callee left. */
[[gnu::format(printf, 2, 3)]] bool dv_fail_within(struct dv_error *err, const char *format, ...);
