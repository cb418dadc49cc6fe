#include "core/replica/link.h"

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/raft/wire.h"
#include "core/store/txn.h"

#include <endian.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LINK_FORMAT = 1,
    LENGTH_SIZE = 4,
    LONGEST_HELLO = 1024,
    LONGEST_FRAME = DV_MAX_ENTRY + (2 << 20),
    CHUNK_SIZE = 256 << 10,
    SEALED_SIZE = 64 << 10, /* encrypted ahead of the socket */
    READ_SIZE = 32 << 10,
    MOST_AT_ONCE = 4 << 20, /* read or written, before other links get a turn */
    MOST_QUEUED = 32 << 20, /* later messages are dropped, which Raft allows */
};

struct dv_link *dv_link_new(int fd, const struct dv_raft_id *dialed, struct dv_slice already_read) {
    struct dv_link *link = dv_alloc(1, sizeof *link);
    *link = (struct dv_link){.fd = fd,

                             .dialed = dialed,
                             .readable = true,
                             .source = -1,
                             .sink = -1};
    if (dialed)
        link->peer = *dialed;
    dv_buf_append(&link->in, already_read.data, already_read.len);
    return link;
}

void dv_link_free(struct dv_link *link) {
    close(link->fd);
    if (link->tls)
        dv_tls_free(link->tls);
    if (link->source >= 0)
        close(link->source);
    if (link->sink >= 0)
        close(link->sink);
    if (link->sink_path)
        unlink(link->sink_path);
    free(link->sink_path);
    dv_buf_free(&link->in);
    dv_buf_free(&link->out);
    dv_buf_free(&link->announcement);
    free(link);
}

void dv_link_break(struct dv_link *link, const char *format, ...) {
    char why[640];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    if (!link->broken)
        dv_log(DV_LOG_WARN, "raft", "closing a connection with %s: %s",
               link->peer.text[0] ? link->peer.text : "an unknown server", why);
    link->broken = true;
}

static size_t begin_frame(struct dv_link *link, enum dv_frame_kind kind) {
    size_t start = link->out.len;
    dv_buf_append(&link->out, (char[LENGTH_SIZE]){0}, LENGTH_SIZE);
    dv_buf_byte(&link->out, kind);
    return start;
}

static void end_frame(struct dv_link *link, size_t start) {
    uint32_t length = htole32((uint32_t)(link->out.len - start - LENGTH_SIZE));
    memcpy(link->out.data + start, &length, LENGTH_SIZE);
}

void dv_link_queue(struct dv_link *link, enum dv_frame_kind kind, struct dv_slice body) {
    size_t start = begin_frame(link, kind);
    dv_buf_append(&link->out, body.data, body.len);
    end_frame(link, start);
}

static void expect_answer(struct dv_link *link) {
    if (link->asked_at == 0)
        link->asked_at = dv_clock_steady();
}

void dv_link_greet(struct dv_link *link, const struct dv_raft_id *self) {
    size_t start = begin_frame(link, DV_FRAME_HELLO);
    dv_put_uint(&link->out, LINK_FORMAT);
    dv_put_text(&link->out, self->text);
    end_frame(link, start);
    expect_answer(link);
}

void dv_link_queue_message(struct dv_link *link, const struct dv_raft_message *message,
                           int source) {
    if (source >= 0 && link->sending) {
        close(source); /* Raft asks again if the one on its way is too old */
    } else if (source >= 0) {
        link->sending = true;
        link->source = source;
        dv_raft_encode(&link->announcement, message);
    } else if (link->out.len - link->sent < MOST_QUEUED) {
        size_t start = begin_frame(link, DV_FRAME_MESSAGE);
        dv_raft_encode(&link->out, message);
        end_frame(link, start);
    }
    if (message->kind == DV_RAFT_APPEND || message->kind == DV_RAFT_PRE_VOTE)
        expect_answer(link);
}

static void queue_chunk(struct dv_link *link) {
    size_t start = begin_frame(link, DV_FRAME_CHUNK);
    ssize_t len = read(link->source, dv_buf_reserve(&link->out, CHUNK_SIZE), CHUNK_SIZE);
    if (len < 0)
        dv_link_break(link, "reading the snapshot: %s", strerrordesc_np(errno));
    link->out.len += len > 0 ? (size_t)len : 0;
    end_frame(link, start);
    if (len != 0)
        return;
    close(link->source);
    link->source = -1;
    dv_link_queue(link, DV_FRAME_SNAPSHOT, dv_buf_slice(&link->announcement));
    dv_buf_free(&link->announcement);
}

bool dv_link_wants_to_write(const struct dv_link *link) {
    return link->out.len > 0 || link->source >= 0 || (link->tls && dv_tls_output(link->tls)->len);
}

static struct dv_slice unsent(struct dv_link *link) {
    /* A chunk joins only an empty queue, so heartbeats never wait behind much. */
    if (link->out.len == 0)
        queue_chunk(link);
    return (struct dv_slice){link->out.data + link->sent, link->out.len - link->sent};
}

static void pass_over(struct dv_link *link, size_t len) {
    link->sent += len;
    if (link->sent == link->out.len) {
        dv_buf_reset(&link->out);
        link->sent = 0;
    } else if (link->sent > MOST_QUEUED) {
        dv_buf_consume(&link->out, link->sent);
        link->sent = 0;
    }
}

static struct dv_slice sealed(struct dv_link *link) {
    if (dv_tls_output(link->tls)->len == 0) {
        struct dv_slice plain = unsent(link);
        struct dv_error err;
        plain.len = plain.len < SEALED_SIZE ? plain.len : SEALED_SIZE;
        if (!dv_tls_encrypt(link->tls, plain, &err))
            dv_link_break(link, "tls: %s", err.message);
        pass_over(link, plain.len);
    }
    return dv_buf_slice(dv_tls_output(link->tls));
}

void dv_link_write(struct dv_link *link) {
    for (size_t total = 0; !link->broken && total < MOST_AT_ONCE && dv_link_wants_to_write(link);) {
        bool is_behind = link->sent > 0;
        struct dv_slice bytes = link->tls ? sealed(link) : unsent(link);
        ssize_t len = send(link->fd, bytes.data, bytes.len, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (len < 0) {
            link->broken |= errno != EAGAIN && errno != EINTR;
            return;
        }
        if (is_behind && link->asked_at) /* slow, but the peer is reading */
            link->asked_at = dv_clock_steady();
        total += (size_t)len;
        if (link->tls)
            dv_buf_consume(dv_tls_output(link->tls), (size_t)len);
        else
            pass_over(link, (size_t)len);
    }
}

static void unseal(struct dv_link *link) {
    struct dv_error err;
    enum dv_tls_state state = dv_tls_decrypt(link->tls, &link->in, &err);
    if (state == DV_TLS_FAILED)
        dv_link_break(link, "tls: %s", err.message);
    link->broken |= state == DV_TLS_DONE;
}

void dv_link_read(struct dv_link *link) {
    struct dv_buf *in = link->tls ? dv_tls_input(link->tls) : &link->in;
    for (size_t total = 0; link->readable && total < (link->greeted ? MOST_AT_ONCE : 1);) {
        char *into = dv_buf_reserve(in, READ_SIZE);
        size_t room = in->capacity - in->len;
        ssize_t len = recv(link->fd, into, room, MSG_DONTWAIT);
        if (len <= 0) {
            link->broken |= len == 0 || (errno != EAGAIN && errno != EINTR);
            break;
        }
        in->len += (size_t)len;
        total += (size_t)len;
        if (link->tls)
            unseal(link);
        if (link->greeted)
            link->asked_at = 0;
        if ((size_t)len < room || link->broken)
            break;
    }
    link->readable = false;
}

static bool next_frame(struct dv_link *link, enum dv_frame_kind *kind, struct dv_slice *body) {
    size_t left = link->in.len - link->taken;
    if (left < LENGTH_SIZE)
        return false;
    const char *at = link->in.data + link->taken;
    uint32_t length;
    memcpy(&length, at, LENGTH_SIZE);
    length = le32toh(length);
    if (length == 0 || length > (link->greeted ? LONGEST_FRAME : LONGEST_HELLO)) {
        dv_link_break(link, "it sent a frame of %u bytes", length);
        return false;
    }
    if (left - LENGTH_SIZE < length)
        return false;
    *kind = (uint8_t)at[LENGTH_SIZE];
    *body = (struct dv_slice){at + LENGTH_SIZE + 1, length - 1};
    link->taken += LENGTH_SIZE + length;
    return true;
}

static void take_hello(struct dv_link *link, enum dv_frame_kind kind, struct dv_slice body) {
    struct dv_reader in = {.rest = body};
    struct dv_raft_id id;
    uint64_t format = dv_take_uint(&in);
    dv_take_text(&in, id.text, sizeof id.text);
    if (kind != DV_FRAME_HELLO || format != LINK_FORMAT || in.failed || id.text[0] == '\0') {
        dv_link_break(link, "it does not speak format %d of drover's Raft protocol", LINK_FORMAT);
    } else if (link->dialed && !dv_raft_id_equal(&id, &link->peer)) {
        dv_link_break(link, "its address belongs to server %s", id.text);
    } else {
        link->peer = id;
        link->greeted = link->just_greeted = true;
        link->asked_at = 0;
    }
}

bool dv_link_next(struct dv_link *link, enum dv_frame_kind *kind, struct dv_slice *body) {
    while (!link->broken && next_frame(link, kind, body)) {
        if (link->greeted)
            return true;
        take_hello(link, *kind, *body);
    }
    if (link->taken == link->in.len)
        dv_buf_reset(&link->in);
    else if (link->taken > 0)
        dv_buf_consume(&link->in, link->taken);
    link->taken = 0;
    return false;
}
