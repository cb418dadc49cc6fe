/* grpc.h - one unary gRPC call on a connection of its own, over nghttp2, which is loaded on first
 * use. No I/O: the caller sends what `dv_grpc_output` gives, and feeds what arrives. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

#include <stdint.h>

struct nghttp2_session;

/* It must not move once started. */
struct dv_grpc {
    struct nghttp2_session *session;
    struct dv_buf request, reply; /* each with its five-byte prefix */
    struct dv_buf message;        /* grpc-message, still percent-encoded */
    size_t sent;
    int status; /* grpc-status, or -1 */
    uint32_t reset;
    bool closed, too_long;
};

/* `call` must be zeroed, and freed even if this fails. The peer is told of `timeout_ms`. */
[[nodiscard]] bool dv_grpc_start(struct dv_grpc *call, struct dv_slice path,
                                 struct dv_slice request, int64_t timeout_ms, struct dv_error *err);

/* Appends what is to be sent now. */
[[nodiscard]] bool dv_grpc_output(struct dv_grpc *call, struct dv_buf *out, struct dv_error *err);

/* Takes bytes from the peer. Once `closed` is set without a failure, `status` is valid. */
[[nodiscard]] bool dv_grpc_feed(struct dv_grpc *call, struct dv_slice bytes, struct dv_error *err);

/* The reply of a call that closed with status 0. It lives as long as `call`. */
struct dv_slice dv_grpc_reply(const struct dv_grpc *call);

void dv_grpc_free(struct dv_grpc *call);
