#include "core/net/grpc.h"

#include "core/base/library.h"

#include <inttypes.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>

/* A message is preceded by a flag for compression and its length. The limit is gRPC's default. */
enum { PREFIX = 5, LONGEST_MESSAGE = 4 << 20, UNKNOWN_STATUS = 2 };

#define FUNCTIONS(X)                                                                               \
    X(nghttp2_session_callbacks_new)                                                               \
    X(nghttp2_session_callbacks_del)                                                               \
    X(nghttp2_session_callbacks_set_on_header_callback)                                            \
    X(nghttp2_session_callbacks_set_on_data_chunk_recv_callback)                                   \
    X(nghttp2_session_callbacks_set_on_stream_close_callback)                                      \
    X(nghttp2_session_client_new)                                                                  \
    X(nghttp2_session_del)                                                                         \
    X(nghttp2_session_mem_recv)                                                                    \
    X(nghttp2_session_mem_send)                                                                    \
    X(nghttp2_session_want_read)                                                                   \
    X(nghttp2_submit_settings)                                                                     \
    X(nghttp2_submit_request)                                                                      \
    X(nghttp2_strerror)                                                                            \
    X(nghttp2_http2_strerror)
#define DECLARE(name) __typeof__(name) *(name);
#define SYMBOL(name) {#name, &lib.name},

static struct { FUNCTIONS(DECLARE) } lib;

static bool load(struct dv_error *err) {
    static const char *const files[] = {"libnghttp2.so.14", NULL};
    static const struct dv_symbol symbols[] = {FUNCTIONS(SYMBOL){NULL, NULL}};
    static struct dv_library library = {.files = files, .symbols = symbols};
    return dv_library_load(&library, err);
}

static int parse_status(struct dv_slice text) {
    int status = 0;
    for (size_t at = 0; at < text.len; at++) {
        if (text.data[at] < '0' || text.data[at] > '9' || at > 1)
            return UNKNOWN_STATUS;
        status = status * 10 + text.data[at] - '0';
    }
    return text.len ? status : UNKNOWN_STATUS;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t len, uint8_t flags, void *data) {
    (void)session, (void)frame, (void)flags;
    struct dv_grpc *call = data;
    struct dv_slice key = {.data = (const char *)name, .len = name_len};
    if (dv_slice_equal(key, DV_SLICE("grpc-status")))
        call->status = parse_status((struct dv_slice){.data = (const char *)value, .len = len});
    else if (dv_slice_equal(key, DV_SLICE("grpc-message")) && call->message.len == 0)
        dv_buf_append(&call->message, value, len);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t len, void *data) {
    (void)session, (void)flags, (void)stream;
    struct dv_grpc *call = data;
    call->too_long = call->too_long || call->reply.len + len > PREFIX + LONGEST_MESSAGE;
    if (!call->too_long)
        dv_buf_append(&call->reply, bytes, len);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t code, void *data) {
    (void)session, (void)stream;
    struct dv_grpc *call = data;
    call->closed = true;
    call->reset = code;
    return 0;
}

static ssize_t read_request(nghttp2_session *session, int32_t stream, uint8_t *into, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *data) {
    (void)session, (void)stream, (void)source;
    struct dv_grpc *call = data;
    size_t left = call->request.len - call->sent, len = left < room ? left : room;
    memcpy(into, call->request.data + call->sent, len);
    call->sent += len;
    if (len == left)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)len;
}

static nghttp2_nv header(const char *name, struct dv_slice value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value.data, strlen(name), value.len, 0};
}

static bool check(ssize_t result, struct dv_error *err) {
    return result >= 0 || dv_fail(err, "HTTP/2: %s", lib.nghttp2_strerror((int)result));
}

static bool open_session(struct dv_grpc *call, struct dv_error *err) {
    nghttp2_session_callbacks *callbacks;
    if (!load(err) || !check(lib.nghttp2_session_callbacks_new(&callbacks), err))
        return false;
    lib.nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    lib.nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    lib.nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    int result = lib.nghttp2_session_client_new(&call->session, callbacks, call);
    lib.nghttp2_session_callbacks_del(callbacks);
    nghttp2_settings_entry no_push = {NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    return check(result, err) &&
           check(lib.nghttp2_submit_settings(call->session, 0, &no_push, 1), err);
}

bool dv_grpc_start(struct dv_grpc *call, struct dv_slice path, struct dv_slice request,
                   int64_t timeout_ms, struct dv_error *err) {
    call->status = -1;
    if (request.len > LONGEST_MESSAGE)
        return dv_fail(err, "the request is longer than 4 MiB");
    if (!open_session(call, err))
        return false;
    uint8_t prefix[PREFIX] = {0, 0, (uint8_t)(request.len >> 16), (uint8_t)(request.len >> 8),
                              (uint8_t)request.len};
    dv_buf_append(&call->request, prefix, PREFIX);
    dv_buf_append(&call->request, request.data, request.len);
    char timeout[32];
    (void)snprintf(timeout, sizeof timeout, "%" PRId64 "m", timeout_ms);
    nghttp2_nv headers[] = {
        header(":method", DV_SLICE("POST")),
        header(":scheme", DV_SLICE("http")),
        header(":path", path),
        header(":authority", DV_SLICE("localhost")),
        header("grpc-timeout", dv_slice_of(timeout)),
        header("te", DV_SLICE("trailers")),
        header("content-type", DV_SLICE("application/grpc")),
    };
    nghttp2_data_provider body = {.read_callback = read_request};
    size_t count = sizeof headers / sizeof *headers;
    return check(lib.nghttp2_submit_request(call->session, NULL, headers, count, &body, NULL), err);
}

bool dv_grpc_output(struct dv_grpc *call, struct dv_buf *out, struct dv_error *err) {
    const uint8_t *bytes;
    ssize_t len;
    while ((len = lib.nghttp2_session_mem_send(call->session, &bytes)) > 0)
        dv_buf_append(out, bytes, (size_t)len);
    return check(len, err) && (call->closed || lib.nghttp2_session_want_read(call->session) ||
                               dv_fail(err, "the peer does not speak HTTP/2"));
}

static bool holds_one_message(const struct dv_buf *reply) {
    const uint8_t *bytes = (const uint8_t *)reply->data;
    return reply->len >= PREFIX && bytes[0] == 0 && bytes[1] == 0 &&
           (size_t)(bytes[2] << 16 | bytes[3] << 8 | bytes[4]) == reply->len - PREFIX;
}

bool dv_grpc_feed(struct dv_grpc *call, struct dv_slice bytes, struct dv_error *err) {
    const uint8_t *data = (const uint8_t *)bytes.data;
    if (!check(lib.nghttp2_session_mem_recv(call->session, data, bytes.len), err))
        return false;
    if (call->too_long)
        return dv_fail(err, "the reply is longer than 4 MiB");
    if (call->closed && call->status < 0)
        return dv_fail(err, "the call ended without a gRPC status (%s)",
                       lib.nghttp2_http2_strerror(call->reset));
    if (call->closed && call->status == 0 && !holds_one_message(&call->reply))
        return dv_fail(err, "the reply is not one uncompressed message");
    return true;
}

struct dv_slice dv_grpc_reply(const struct dv_grpc *call) {
    return (struct dv_slice){.data = call->reply.data + PREFIX, .len = call->reply.len - PREFIX};
}

void dv_grpc_free(struct dv_grpc *call) {
    if (call->session)
        lib.nghttp2_session_del(call->session);
    call->session = NULL;
    dv_buf_free(&call->request);
    dv_buf_free(&call->reply);
    dv_buf_free(&call->message);
}
