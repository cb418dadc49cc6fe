/* yamux.h - many streams over one connection, with flow control for each.
 * No I/O: the caller feeds in what arrives, pulls events, and sends what gathers in `out`. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"
#include "core/base/map.h"

enum { DV_YAMUX_WINDOW = 256 * 1024, DV_YAMUX_MOST_STREAMS = 4096 };

enum dv_yamux_kind {
    DV_YAMUX_MORE,     /* the input is used up */
    DV_YAMUX_OPENED,   /* by the peer */
    DV_YAMUX_DATA,     /* `data` points into the input */
    DV_YAMUX_WRITABLE, /* the stream's window has grown */
    DV_YAMUX_FINISHED, /* the peer will send no more */
    DV_YAMUX_RESET,
    DV_YAMUX_INVALID, /* the connection must close */
};

struct dv_yamux_event {
    enum dv_yamux_kind kind;
    uint32_t stream;
    struct dv_slice data;
};

struct dv_yamux {
    struct dv_buf out;
    struct dv_map streams;
    uint32_t next_id;
    unsigned char header[12];
    size_t header_len;
    struct {
        uint32_t stream, length; /* each part of a frame is cleared once it is handled */
        unsigned type, flags;
    } frame;
};

void dv_yamux_init(struct dv_yamux *session, bool dialled);
void dv_yamux_free(struct dv_yamux *session);

/* Takes bytes from the front of `input` up to the next event. Call it until DV_YAMUX_MORE. */
struct dv_yamux_event dv_yamux_next(struct dv_yamux *session, struct dv_slice *input,
                                    struct dv_error *err);

/* The new stream's ID, or 0 if there are too many. */
uint32_t dv_yamux_open(struct dv_yamux *session);

/* Sends as much as the stream's window allows, and returns how much that was. */
size_t dv_yamux_send(struct dv_yamux *session, uint32_t id, struct dv_slice data);

/* The reader has taken `len` bytes, so the peer may send that many more. */
void dv_yamux_consumed(struct dv_yamux *session, uint32_t id, size_t len);

/* Tells the peer that nothing more will be sent. */
void dv_yamux_finish(struct dv_yamux *session, uint32_t id);

void dv_yamux_ping(struct dv_yamux *session);
