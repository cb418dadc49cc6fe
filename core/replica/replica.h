/* replica.h - one server's copy of the cluster's state: the store, the log, and the threads that
 * run Raft over them. docs/storage.md describes the write path and recovery.
 *
 * Any thread may call these. Callbacks come on any thread, perhaps before the call returns and
 * perhaps with a lock held: they may only pass the news on. */
#pragma once
#include "core/raft/raft.h"
#include "core/store/txn.h"

struct dv_replica;

/* A zero takes the default. */
struct dv_replica_options {
    const char *dir; /* created if its parent exists */
    const char *id, *address;
    bool durable;    /* false: nothing is ever synced */
    uint64_t format; /* the newest cluster format that this program can serve */
    bool join; /* with an empty log, wait to be given a cluster, instead of founding one alone */
    const struct dv_raft_members *recover; /* as dv_raft_recover; usually NULL */
    uint64_t snapshot_bytes;               /* the least growth of the log that earns a snapshot */
    uint64_t trailing_entries;             /* kept behind a snapshot for slow followers */
    int64_t tick;                          /* nanoseconds */
    const char *boot;                      /* in place of the kernel's boot ID */
};

/* Locks the directory, recovers and starts Raft. A sole voter is ready on return. The caller holds
 * the first reference. */
struct dv_replica *dv_replica_open(const struct dv_replica_options *options, struct dv_error *err);

/* Lets the batch in progress finish, fails what waits, and stops. The files and the lock are let go
 * with the last view. Call it once or more, but from one thread, and never from a handler. */
void dv_replica_close(struct dv_replica *replica);

/* A reference keeps every call safe after the close. */
struct dv_replica *dv_replica_retain(struct dv_replica *replica);
void dv_replica_release(struct dv_replica *replica);

/* Writes */

enum dv_outcome {
    DV_OUTCOME_OK,
    DV_OUTCOME_REFUSED,    /* by the handler */
    DV_OUTCOME_NOT_LEADER, /* nothing was written */
    DV_OUTCOME_UNKNOWN,    /* it may yet take effect; the reply says why that is not known */
    DV_OUTCOME_FAILED,     /* nothing was written; the reply says why */
};

/* Returns false to refuse. It runs again for the same request if Raft turns its batch away. */
typedef bool dv_handler(void *context, struct dv_txn *txn, struct dv_slice request,
                        struct dv_buf *reply);

/* The submitter sets `request` and `done`, zeroes the rest, and frees `reply` afterwards. */
struct dv_write {
    struct dv_slice request;
    void (*done)(struct dv_write *write);
    dv_handler *handler; /* if not the writer's; its context is the write */
    enum dv_outcome outcome;
    struct dv_buf reply;
    uint64_t index; /* of its entry; without one, of the state that it read */
    bool has_entry;
    struct dv_write *next;
};

void dv_replica_submit(struct dv_replica *replica, struct dv_write *write);

/* Makes this thread the writer until the replica closes. False if it has one. */
[[nodiscard]] bool dv_replica_serve(struct dv_replica *replica, dv_handler *handler, void *context);

/* Gives the store a cache, which it then owns. False if it has one, or has a writer already. */
[[nodiscard]] bool dv_replica_attach(struct dv_replica *replica, struct dv_cache *cache);

/* Reads */

[[nodiscard]] bool dv_replica_view(struct dv_replica *replica, struct dv_view *view,
                                   struct dv_error *err);
void dv_replica_end_view(struct dv_replica *replica, struct dv_view *view);
struct dv_watches *dv_replica_watches(struct dv_replica *replica);

/* The caller sets `done` and zeroes the rest. */
struct dv_barrier {
    void (*done)(struct dv_barrier *barrier, bool ok);
    uint64_t term, round, index;
    struct dv_barrier *next;
};

/* Whether a view opened now is linearizable without asking anybody. */
bool dv_replica_reads_alone(struct dv_replica *replica);

/* Calls `done` once a new view would include every write acknowledged before this call; or with
 * false if this server is not the leader. */
void dv_replica_barrier(struct dv_replica *replica, struct dv_barrier *barrier);

/* Status */

/* What this server knows of another. Times are by dv_clock_steady, and 0 for never. */
struct dv_progress {
    uint64_t match; /* as dv_raft_match */
    int64_t heard_at;
    bool connected;
};

struct dv_replica_status {
    struct dv_raft_id id;
    struct dv_raft_status raft;
    struct dv_raft_members members;
    struct dv_progress progress[DV_RAFT_MAX_MEMBERS]; /* parallels the members */
    int64_t leader_heard_at;
    bool ready; /* a leader that has applied all that earlier leaders committed */
    uint64_t applied, snapshot_index, first_index;
    struct dv_error fault; /* why nothing can be written; an empty message if it can */
};

void dv_replica_status(struct dv_replica *replica, struct dv_replica_status *status);

/* `changed` is called at once, and then whenever role, term, leader, members, connections or
 * readiness have. */
struct dv_listener {
    void (*changed)(struct dv_listener *listener);
    struct dv_listener *next;
};

void dv_replica_listen(struct dv_replica *replica, struct dv_listener *listener);
void dv_replica_unlisten(struct dv_replica *replica, struct dv_listener *listener);

/* Other servers */

/* Takes over a connected stream socket. `dialed` is the server that was called; NULL for a
 * connection that was accepted. Whoever makes connections watches `connected` in the status.
 * `tls` is NULL, or a session whose handshake is over, which is taken over too. */
struct dv_tls;
void dv_replica_adopt(struct dv_replica *replica, int fd, const struct dv_raft_id *dialed,
                      struct dv_slice already_read, struct dv_tls *tls, uint64_t generation);

/* Closes the connections that were adopted with a lower generation. */
void dv_replica_hang_up(struct dv_replica *replica, uint64_t generation);

enum dv_order_kind {
    DV_ORDER_BOOTSTRAP, /* founders */
    DV_ORDER_SET,       /* member: adds, promotes, demotes or moves it */
    DV_ORDER_REMOVE,    /* member.id */
    DV_ORDER_TRANSFER,  /* member.id; if empty, the voter that is furthest ahead */
};

/* The caller sets the first four fields and zeroes the rest. */
struct dv_order {
    enum dv_order_kind kind;
    struct dv_raft_member member;
    const struct dv_raft_members *founders;
    void (*done)(struct dv_order *order, bool ok);
    struct dv_error reason;
    uint64_t term; /* in which it was started */
    int64_t deadline;
    struct dv_order *next;
};

/* Calls `done` once the order has taken effect, or has failed. */
void dv_replica_order(struct dv_replica *replica, struct dv_order *order);

/* Operators' snapshots. Both block, so neither is for a loop or for the writer. */

[[nodiscard]] bool dv_replica_save(struct dv_replica *replica, int fd, struct dv_error *err);
/* On the leader: replaces every server's state, but not the members, in one step. */
[[nodiscard]] bool dv_replica_restore(struct dv_replica *replica, int fd, struct dv_error *err);
