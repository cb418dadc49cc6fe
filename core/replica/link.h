/* link.h - one connection between two servers, over any stream descriptor. It never blocks.
 * A frame is its length in four bytes, then a kind and a body. Each end starts with a hello. */
#pragma once
#include "core/base/error.h"
#include "core/net/tls.h"
#include "core/raft/raft.h"

/* These numbers are sent. */
enum dv_frame_kind {
    DV_FRAME_HELLO = 0,    /* the link's format, and the sender's ID */
    DV_FRAME_MESSAGE = 1,  /* as in raft/wire.h */
    DV_FRAME_CHUNK = 2,    /* the next bytes of a snapshot; messages may come between */
    DV_FRAME_SNAPSHOT = 3, /* the message that those chunks belong to */
    DV_FRAME_SNAPSHOT_TAKEN = 4,
};

struct dv_link {
    struct dv_link *next;
    int fd;
    struct dv_tls *tls; /* or NULL */
    uint64_t generation;
    struct dv_raft_id peer; /* on an accepted link, empty until the hello */
    bool dialed, greeted, just_greeted, readable, broken, foreign;
    int64_t heard_at;
    int64_t asked_at; /* since when an answer has been due; 0 if none is */

    struct dv_buf in, out;
    size_t taken, sent;

    bool sending, was_taken; /* a snapshot */
    int source;
    struct dv_buf announcement;

    int sink;
    char *sink_path;
    bool owes_receipt;
};

/* Takes over `fd`. `dialed` is who should answer; NULL for a connection that was accepted. */
struct dv_link *dv_link_new(int fd, const struct dv_raft_id *dialed, struct dv_slice already_read);
void dv_link_free(struct dv_link *link);
void dv_link_greet(struct dv_link *link, const struct dv_raft_id *self);

/* Marks it for closing, and logs why. */
[[gnu::format(printf, 2, 3)]] void dv_link_break(struct dv_link *link, const char *format, ...);

/* Reads what has arrived. Frames then come from dv_link_next, which deals with the hello. */
void dv_link_read(struct dv_link *link);
bool dv_link_next(struct dv_link *link, enum dv_frame_kind *kind, struct dv_slice *body);

void dv_link_queue(struct dv_link *link, enum dv_frame_kind kind, struct dv_slice body);
/* With a snapshot, `source` is its file, which the link takes over; otherwise -1. */
void dv_link_queue_message(struct dv_link *link, const struct dv_raft_message *message, int source);
void dv_link_write(struct dv_link *link);
bool dv_link_wants_to_write(const struct dv_link *link);
