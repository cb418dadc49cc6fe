/* http.h - reads HTTP/1 messages from bytes as they arrive. No I/O: the caller pulls events. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

#include <http_parser.h>

enum { DV_HTTP_MOST_HEAD = 64 * 1024 };

enum dv_http_event {
    DV_HTTP_MORE, /* the input is used up */
    DV_HTTP_HEAD, /* `head` and the parser's method, status and length are set */
    DV_HTTP_BODY, /* `body` points into the input */
    DV_HTTP_END,
    DV_HTTP_INVALID,
};

struct dv_http_reader {
    http_parser parser;
    /* The target, then each header's lower-case name and its value, with a NUL between them. */
    struct dv_buf head;
    struct dv_slice body;
    enum dv_http_event event;
    bool in_name;
};

void dv_http_init(struct dv_http_reader *reader, bool requests);
void dv_http_free(struct dv_http_reader *reader);

/* Takes bytes from the front of `input` up to the next event. NULL means that the stream ended. */
enum dv_http_event dv_http_next(struct dv_http_reader *reader, struct dv_slice *input,
                                struct dv_error *err);
