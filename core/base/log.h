/* log.h - the process's log, in the two forms that Nomad writes. Thread-safe.
 * Control characters are escaped, so text from a user can never forge a line. */
#pragma once
#include "core/base/log_file.h"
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

/* Lines go to `fd`. The default is INFO, as text, on 2. */
void dv_log_configure(enum dv_log_level level, bool json, int fd);

/* Lines also go to this file, in place of any earlier one; with NULL, to none. Returns 0 or an
 * errno. */
[[nodiscard]] int dv_log_to_file(const char *path, struct dv_log_rotation rotation);

/* Lines also go to the system's log. `facility` is one of syslog.h's. */
void dv_log_to_syslog(int facility);

/* Lines also go to a pipe, at a level and in a form of its own. Those that its reader is too slow
 * for are dropped, and it is told how many. False if there are too many taps. */
[[nodiscard]] bool dv_log_tap(enum dv_log_level level, bool json, int pipe);
void dv_log_untap(int pipe);

/* Whether anyone would see a line of that level. */
bool dv_log_enabled(enum dv_log_level level);

void dv_log_fields(enum dv_log_level level, const char *module, struct dv_slice message,
                   const struct dv_log_field *fields, size_t count);

[[gnu::format(printf, 3, 4)]] void dv_log(enum dv_log_level level, const char *module,
                                          const char *format, ...);
