#include "core/base/error.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char *append(struct dv_error *err, const char *text) {
    char *end = err->message + strlen(err->message);
    size_t len = strnlen(text, sizeof err->message - 1 - (size_t)(end - err->message));
    memcpy(end, text, len);
    end[len] = '\0';
    return end;
}

bool dv_fail(struct dv_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    err->code = 0;
    return false;
}

bool dv_fail_errno(struct dv_error *err, const char *format, ...) {
    err->code = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    append(err, ": ");
    /* Nomad's callers match on the lower-case form, as in "no such file or directory". */
    char text[128];
    char *reason = append(err, strerror_r(err->code, text, sizeof text));
    *reason = (char)tolower((unsigned char)*reason);
    return false;
}

bool dv_fail_within(struct dv_error *err, const char *format, ...) {
    struct dv_error inner = *err;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    append(err, inner.message);
    return false;
}
