/* log.h - the process's log, in the two forms that Nomad writes. Thread-safe.
 * Control characters are escaped, so text from a user can never forge a line. */
#pragma once
#include "core/base/slice.h"

enum dv_log_level {
    DV_LOG_TRACE,
    DV_LOG_DEBUG,
    DV_LOG_INFO,
    DV_LOG_WARN,
    DV_LOG_ERROR,
    DV_LOG_OFF
};

struct dv_log_field {
    struct dv_slice name, value;
};

/* Lines go to `fd`, and also to `copy_fd` unless it is -1. The default is INFO, as text, on 2. */
void dv_log_configure(enum dv_log_level level, bool json, int fd, int copy_fd);

bool dv_log_enabled(enum dv_log_level level);

void dv_log_fields(enum dv_log_level level, const char *module, struct dv_slice message,
                   const struct dv_log_field *fields, size_t count);

[[gnu::format(printf, 3, 4)]] void dv_log(enum dv_log_level level, const char *module,
                                          const char *format, ...);
