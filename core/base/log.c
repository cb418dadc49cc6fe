#include "core/base/log.h"

#include "core/base/clock.h"
#include "core/base/quote.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <syslog.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int threshold = DV_LOG_INFO;
static atomic_bool as_json;
static atomic_bool to_syslog;
static int output = STDERR_FILENO;
static struct dv_log_file file = {.fd = -1};

enum { MOST_TAPS = 16, ROOMY_PIPE = 1 << 20 };

static struct tap {
    enum dv_log_level level;
    bool json;
    int pipe, room;
    size_t dropped;
} taps[MOST_TAPS];
static size_t tap_count;
static atomic_int lowest_tapped = DV_LOG_OFF;

void dv_log_configure(enum dv_log_level level, bool json, int fd) {
    pthread_mutex_lock(&lock);
    threshold = (int)level;
    as_json = json;
    output = fd;
    pthread_mutex_unlock(&lock);
}

int dv_log_to_file(const char *path, struct dv_log_rotation rotation) {
    pthread_mutex_lock(&lock);
    int problem = path ? dv_log_file_open(&file, path, rotation) : 0;
    if (!path && file.fd >= 0) {
        close(file.fd);
        file = (struct dv_log_file){.fd = -1};
    }
    pthread_mutex_unlock(&lock);
    return problem;
}

void dv_log_to_syslog(int facility) {
    openlog("drover", LOG_PID, facility);
    to_syslog = true;
}

bool dv_log_tap(enum dv_log_level level, bool json, int pipe) {
    fcntl(pipe, F_SETFL, O_NONBLOCK);
    fcntl(pipe, F_SETPIPE_SZ, ROOMY_PIPE);
    /* A pipe's pages are not all filled, and half a line must never be written. */
    int room = fcntl(pipe, F_GETPIPE_SZ) / 3;
    pthread_mutex_lock(&lock);
    bool fits = tap_count < MOST_TAPS;
    if (fits) {
        taps[tap_count++] = (struct tap){level, json, pipe, room, 0};
        lowest_tapped = (int)level < lowest_tapped ? (int)level : lowest_tapped;
    }
    pthread_mutex_unlock(&lock);
    return fits;
}

void dv_log_untap(int pipe) {
    pthread_mutex_lock(&lock);
    int lowest = DV_LOG_OFF;
    for (size_t i = tap_count; i-- > 0;) {
        if (taps[i].pipe == pipe)
            taps[i] = taps[--tap_count];
        else if ((int)taps[i].level < lowest)
            lowest = (int)taps[i].level;
    }
    lowest_tapped = lowest;
    pthread_mutex_unlock(&lock);
}

bool dv_log_enabled(enum dv_log_level level) {
    return (int)level >= threshold || (int)level >= lowest_tapped;
}

static void put_time(struct dv_buf *line, int digits) {
    int64_t now = dv_clock_wall();
    time_t seconds = now / DV_SECOND;
    struct tm utc;
    gmtime_r(&seconds, &utc);
    line->len += strftime(dv_buf_reserve(line, 32), 32, "%Y-%m-%dT%H:%M:%S", &utc);
    dv_buf_printf(line, ".%0*dZ", digits, (int)(now % DV_SECOND / (digits == 3 ? 1000000 : 1000)));
}

static void put_text(struct dv_buf *line, struct dv_slice text, const char *quote_also) {
    bool plain = text.len > 0;
    for (size_t i = 0; plain && i < text.len; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        plain = byte >= 0x20 && byte < 0x7f && !strchr(quote_also, byte);
    }
    if (plain)
        dv_buf_append(line, text.data, text.len);
    else
        dv_quote(line, text);
}

/* A value of several lines, such as a traceback, is set apart below the entry. */
static void put_lines(struct dv_buf *line, struct dv_log_field field) {
    dv_buf_printf(line, "\n  %.*s=", (int)field.name.len, field.name.data);
    for (const char *at = field.value.data, *end = at + field.value.len; at < end;) {
        const char *stop = memchr(at, '\n', (size_t)(end - at));
        stop = stop ? stop : end;
        at += at < stop && *at == '\t';
        dv_buf_text(line, "\n  | ");
        put_text(line, (struct dv_slice){at, (size_t)(stop - at)}, "");
        at = stop + 1;
    }
}

static void format_text(struct dv_buf *line, enum dv_log_level level, const char *module,
                        struct dv_slice message, const struct dv_log_field *fields, size_t count) {
    static const char *const tags[] = {"[TRACE]", "[DEBUG]", "[INFO] ", "[WARN] ", "[ERROR]"};
    put_time(line, 3);
    dv_buf_printf(line, " %s %s: ", tags[level], module);
    put_text(line, message, "");
    if (count)
        dv_buf_byte(line, ':');
    for (size_t i = 0; i < count; i++) {
        if (memchr(fields[i].value.data, '\n', fields[i].value.len))
            continue;
        dv_buf_printf(line, " %.*s=", (int)fields[i].name.len, fields[i].name.data);
        put_text(line, fields[i].value, " \"=");
    }
    for (size_t i = 0; i < count; i++)
        if (memchr(fields[i].value.data, '\n', fields[i].value.len))
            put_lines(line, fields[i]);
}

static void format_json(struct dv_buf *line, enum dv_log_level level, const char *module,
                        struct dv_slice message, const struct dv_log_field *fields, size_t count) {
    static const char *const names[] = {"trace", "debug", "info", "warn", "error"};
    dv_buf_printf(line, "{\"@level\":\"%s\",\"@message\":", names[level]);
    dv_quote(line, message);
    dv_buf_text(line, ",\"@module\":");
    dv_quote(line, dv_slice_of(module));
    dv_buf_text(line, ",\"@timestamp\":\"");
    put_time(line, 6);
    dv_buf_byte(line, '"');
    for (size_t i = 0; i < count; i++) {
        dv_buf_byte(line, ',');
        dv_quote(line, fields[i].name);
        dv_buf_byte(line, ':');
        dv_quote(line, fields[i].value);
    }
    dv_buf_byte(line, '}');
}

static void write_all(int fd, struct dv_slice rest) {
    while (fd >= 0 && rest.len > 0) {
        ssize_t written = write(fd, rest.data, rest.len);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return; /* there is nowhere left to report it */
        rest = (struct dv_slice){rest.data + written, rest.len - (size_t)written};
    }
}

/* Syslog has its own time and level, so a line of text goes without them. */
static void write_syslog(enum dv_log_level level, struct dv_slice line, bool json) {
    static const int priorities[] = {LOG_DEBUG, LOG_INFO, LOG_NOTICE, LOG_WARNING, LOG_ERR};
    size_t skip = json ? 0 : strlen("2006-01-02T15:04:05.000Z [ERROR] ");
    syslog(priorities[level], "%.*s", (int)(line.len - skip), line.data + skip);
}

static void write_tap(struct tap *tap, struct dv_slice line) {
    int waiting = 0;
    ioctl(tap->pipe, FIONREAD, &waiting);
    if ((size_t)waiting + line.len > (size_t)tap->room) {
        tap->dropped++;
        return;
    }
    if (tap->dropped) {
        char number[24];
        snprintf(number, sizeof number, "%zu", tap->dropped);
        struct dv_log_field field = {DV_SLICE("count"), dv_slice_of(number)};
        struct dv_buf notice = {0};
        (tap->json ? format_json : format_text)(&notice, DV_LOG_WARN, "monitor",
                                                DV_SLICE("lines were dropped"), &field, 1);
        dv_buf_byte(&notice, '\n');
        write_all(tap->pipe, dv_buf_slice(&notice));
        dv_buf_free(&notice);
        tap->dropped = 0;
    }
    write_all(tap->pipe, line);
}

void dv_log_fields(enum dv_log_level level, const char *module, struct dv_slice message,
                   const struct dv_log_field *fields, size_t count) {
    if (!dv_log_enabled(level) || level >= DV_LOG_OFF)
        return;
    struct dv_buf forms[2] = {0}; /* text and JSON */
    bool json = as_json, kept = (int)level >= threshold, tapped = (int)level >= lowest_tapped;
    for (int form = 0; form < 2; form++) {
        if (tapped || form == json) {
            (form ? format_json : format_text)(&forms[form], level, module, message, fields, count);
            dv_buf_byte(&forms[form], '\n');
        }
    }
    struct dv_slice line = dv_buf_slice(&forms[json]);
    if (kept && to_syslog)
        write_syslog(level, (struct dv_slice){line.data, line.len - 1}, json);
    pthread_mutex_lock(&lock);
    if (kept) {
        write_all(output, line);
        write_all(dv_log_file_reserve(&file, line.len), line);
    }
    for (size_t i = 0; tapped && i < tap_count; i++)
        if (level >= taps[i].level)
            write_tap(&taps[i], dv_buf_slice(&forms[taps[i].json]));
    pthread_mutex_unlock(&lock);
    dv_buf_free(&forms[0]);
    dv_buf_free(&forms[1]);
}

void dv_log(enum dv_log_level level, const char *module, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    dv_log_fields(level, module, dv_slice_of(message), NULL, 0);
}
