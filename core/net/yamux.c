#include "core/net/yamux.h"

#include "core/base/memory.h"

#include <endian.h>

enum { DATA, WINDOW_UPDATE, PING, GO_AWAY };
enum { SYN = 1, ACK = 2, FIN = 4, RST = 8 };

struct stream {
    uint32_t id;
    uint32_t may_receive, consumed;
    uint64_t may_send;
    bool sent_fin, got_fin;
};

static struct dv_slice key_of(const uint32_t *id) {
    return (struct dv_slice){(const char *)id, sizeof *id};
}

static struct stream *find(const struct dv_yamux *session, uint32_t id) {
    return dv_map_get(&session->streams, key_of(&id));
}

static void add(struct dv_yamux *session, uint32_t id) {
    struct stream *stream = dv_alloc(1, sizeof *stream);
    *stream =
        (struct stream){.id = id, .may_receive = DV_YAMUX_WINDOW, .may_send = DV_YAMUX_WINDOW};
    dv_map_put(&session->streams, key_of(&stream->id), stream);
}

static void forget(struct dv_yamux *session, uint32_t id) {
    free(dv_map_remove(&session->streams, key_of(&id)));
}

static void put_header(struct dv_yamux *session, unsigned type, unsigned flags, uint32_t id,
                       uint32_t length) {
    uint32_t words[] = {htobe32(type << 16 | flags), htobe32(id), htobe32(length)};
    dv_buf_append(&session->out, words, sizeof words);
}

void dv_yamux_init(struct dv_yamux *session, bool dialled) {
    *session = (struct dv_yamux){.next_id = dialled ? 1 : 2};
}

void dv_yamux_free(struct dv_yamux *session) {
    dv_map_free(&session->streams, free);
    dv_buf_free(&session->out);
}

uint32_t dv_yamux_open(struct dv_yamux *session) {
    uint32_t id = session->next_id;
    if (session->streams.count >= DV_YAMUX_MOST_STREAMS || id >= UINT32_MAX - 1)
        return 0;
    session->next_id += 2;
    add(session, id);
    put_header(session, WINDOW_UPDATE, SYN, id, 0);
    return id;
}

size_t dv_yamux_send(struct dv_yamux *session, uint32_t id, struct dv_slice data) {
    struct stream *stream = find(session, id);
    if (!stream || stream->sent_fin || stream->may_send == 0 || data.len == 0)
        return 0;
    size_t len = data.len < stream->may_send ? data.len : stream->may_send;
    len = len < DV_YAMUX_WINDOW ? len : DV_YAMUX_WINDOW;
    stream->may_send -= len;
    put_header(session, DATA, 0, id, (uint32_t)len);
    dv_buf_append(&session->out, data.data, len);
    return len;
}

void dv_yamux_consumed(struct dv_yamux *session, uint32_t id, size_t len) {
    struct stream *stream = find(session, id);
    if (!stream || (stream->consumed += (uint32_t)len) < DV_YAMUX_WINDOW / 2)
        return;
    put_header(session, WINDOW_UPDATE, 0, id, stream->consumed);
    stream->may_receive += stream->consumed;
    stream->consumed = 0;
}

void dv_yamux_finish(struct dv_yamux *session, uint32_t id) {
    struct stream *stream = find(session, id);
    if (!stream || stream->sent_fin)
        return;
    put_header(session, WINDOW_UPDATE, FIN, id, 0);
    stream->sent_fin = true;
    if (stream->got_fin)
        forget(session, id);
}

void dv_yamux_ping(struct dv_yamux *session) {
    put_header(session, PING, SYN, 0, 0);
}

static struct dv_slice take(struct dv_slice *input, size_t most) {
    struct dv_slice front = {input->data, input->len < most ? input->len : most};
    *input = (struct dv_slice){input->data + front.len, input->len - front.len};
    return front;
}

static bool start_frame(struct dv_yamux *session, struct dv_error *err) {
    uint32_t words[3];
    memcpy(words, session->header, sizeof words);
    session->header_len = 0;
    unsigned type = session->header[1], flags = be32toh(words[0]) & (SYN | FIN | RST);
    uint32_t id = be32toh(words[1]), length = be32toh(words[2]);
    if (session->header[0] != 0 || type > GO_AWAY)
        return dv_fail(err, "not a yamux frame");
    if (type == PING && flags & SYN)
        put_header(session, PING, ACK, 0, length);
    if (type == PING || type == GO_AWAY) /* a peer that goes away closes the connection itself */
        return true;
    const struct stream *stream = find(session, id);
    if (flags & SYN && (stream || id == 0 || id % 2 == session->next_id % 2))
        return dv_fail(err, "the peer cannot open stream %u", id);
    if (type == DATA && length > (stream ? stream->may_receive : DV_YAMUX_WINDOW))
        return dv_fail(err, "the peer overran the window of stream %u", id);
    session->frame.type = type;
    session->frame.flags = flags;
    session->frame.stream = id;
    session->frame.length = length;
    return true;
}

/* Handles the next part of the current frame. Parts for a stream that is gone make no event. */
static enum dv_yamux_kind advance(struct dv_yamux *session, struct dv_slice *input,
                                  struct dv_slice *data) {
    uint32_t id = session->frame.stream;
    struct stream *stream = find(session, id);
    if (session->frame.flags & SYN) {
        session->frame.flags &= ~(unsigned)SYN;
        bool room = session->streams.count < DV_YAMUX_MOST_STREAMS;
        put_header(session, WINDOW_UPDATE, room ? ACK : RST, id, 0);
        if (room)
            add(session, id);
        return room ? DV_YAMUX_OPENED : DV_YAMUX_MORE;
    }
    if (session->frame.length && session->frame.type == DATA) {
        *data = take(input, session->frame.length);
        session->frame.length -= (uint32_t)data->len;
        if (stream)
            stream->may_receive -= (uint32_t)data->len;
        return stream ? DV_YAMUX_DATA : DV_YAMUX_MORE;
    }
    if (session->frame.length) {
        if (stream)
            stream->may_send += session->frame.length;
        session->frame.length = 0;
        return stream ? DV_YAMUX_WRITABLE : DV_YAMUX_MORE;
    }
    bool reset = session->frame.flags & RST;
    session->frame.flags = 0;
    if (!stream)
        return DV_YAMUX_MORE;
    stream->got_fin = true;
    if (reset || stream->sent_fin)
        forget(session, id);
    return reset ? DV_YAMUX_RESET : DV_YAMUX_FINISHED;
}

struct dv_yamux_event dv_yamux_next(struct dv_yamux *session, struct dv_slice *input,
                                    struct dv_error *err) {
    struct dv_yamux_event event = {0};
    while (event.kind == DV_YAMUX_MORE) {
        bool in_frame = session->frame.flags || session->frame.length;
        bool needs_bytes = !in_frame || (session->frame.length && session->frame.type == DATA);
        if (needs_bytes && input->len == 0)
            break;
        if (in_frame) {
            event.stream = session->frame.stream;
            event.kind = advance(session, input, &event.data);
            continue;
        }
        struct dv_slice part = take(input, sizeof session->header - session->header_len);
        memcpy(session->header + session->header_len, part.data, part.len);
        session->header_len += part.len;
        if (session->header_len == sizeof session->header && !start_frame(session, err))
            event.kind = DV_YAMUX_INVALID;
    }
    return event;
}
