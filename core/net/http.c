#include "core/net/http.h"

#include <ctype.h>

static int stop_at(http_parser *parser, enum dv_http_event event) {
    struct dv_http_reader *reader = parser->data;
    reader->event = event;
    http_parser_pause(parser, 1);
    return 0;
}

static int on_begin(http_parser *parser) {
    struct dv_http_reader *reader = parser->data;
    reader->head.len = 0;
    reader->in_name = false;
    return 0;
}

static int add_to_head(http_parser *parser, const char *data, size_t len, bool name) {
    struct dv_http_reader *reader = parser->data;
    if (reader->head.len + len > DV_HTTP_MOST_HEAD || memchr(data, '\0', len))
        return -1;
    if (reader->in_name != name)
        dv_buf_byte(&reader->head, '\0');
    reader->in_name = name;
    char *at = dv_buf_reserve(&reader->head, len);
    for (size_t i = 0; i < len; i++)
        at[i] = name ? (char)tolower((unsigned char)data[i]) : data[i];
    reader->head.len += len;
    return 0;
}

static int on_name(http_parser *parser, const char *data, size_t len) {
    return add_to_head(parser, data, len, true);
}

static int on_text(http_parser *parser, const char *data, size_t len) {
    return add_to_head(parser, data, len, false);
}

static int on_head(http_parser *parser) {
    return stop_at(parser, DV_HTTP_HEAD);
}

static int on_body(http_parser *parser, const char *data, size_t len) {
    struct dv_http_reader *reader = parser->data;
    reader->body = (struct dv_slice){data, len};
    return stop_at(parser, DV_HTTP_BODY);
}

static int on_end(http_parser *parser) {
    return stop_at(parser, DV_HTTP_END);
}

void dv_http_init(struct dv_http_reader *reader, bool requests) {
    *reader = (struct dv_http_reader){0};
    http_parser_init(&reader->parser, requests ? HTTP_REQUEST : HTTP_RESPONSE);
}

void dv_http_free(struct dv_http_reader *reader) {
    dv_buf_free(&reader->head);
}

enum dv_http_event dv_http_next(struct dv_http_reader *reader, struct dv_slice *input,
                                struct dv_error *err) {
    static const http_parser_settings settings = {
        .on_message_begin = on_begin,
        .on_url = on_text,
        .on_header_field = on_name,
        .on_header_value = on_text,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    if (input && input->len == 0)
        return DV_HTTP_MORE;
    http_parser *parser = &reader->parser;
    parser->data = reader;
    reader->event = DV_HTTP_MORE;
    size_t used =
        http_parser_execute(parser, &settings, input ? input->data : "", input ? input->len : 0);
    if (input)
        *input = (struct dv_slice){input->data + used, input->len - used};
    enum http_errno code = HTTP_PARSER_ERRNO(parser);
    if (code == HPE_OK || code == HPE_PAUSED) {
        http_parser_pause(parser, 0);
        return reader->event;
    }
    if (code == HPE_CB_url || code == HPE_CB_header_field || code == HPE_CB_header_value ||
        code == HPE_HEADER_OVERFLOW)
        dv_fail(err, "the headers exceed %d bytes", DV_HTTP_MOST_HEAD);
    else
        dv_fail(err, "%s", http_errno_description(code));
    return DV_HTTP_INVALID;
}
