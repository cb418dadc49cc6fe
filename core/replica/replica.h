/* replica.h - one server's copy of the cluster's state: the store, the log, and the threads that
 * run Raft over them. docs/storage.md describes the write path and recovery.
 *
 * Any thread may call these. Callbacks come on any thread, perhaps before the call returns and
 * perhaps with a lock held: they may only pass the news on. */
#pragma once
#include "core/raft/raft.h"
#include "core/store/txn.h"

struct dv_replica;

/* How messages reach other servers. It is called on Raft's thread, and must not block. */
struct dv_transport {
    /* `snapshot` is -1, or a descriptor that the transport now owns: it sends that file with the
     * message, and calls dv_replica_snapshot_ended however that ends. */
    void (*send)(struct dv_transport *transport, const struct dv_raft_member *to,
                 struct dv_slice message, int snapshot);
};

/* A zero takes the default. */
struct dv_replica_options {
    const char *dir; /* created if its parent exists */
    const char *id, *address;
    bool durable;    /* false: nothing is ever synced */
    uint64_t format; /* the newest cluster format that this program can serve */
    /* Who founds the cluster if the log is empty. NULL: this server alone. An empty list: nobody,
     * and the server waits to be added to one. */
    const struct dv_raft_members *founders;
    struct dv_transport *transport;
    uint64_t snapshot_bytes;   /* the least growth of the log that earns a snapshot */
    uint64_t trailing_entries; /* kept behind a snapshot for slow followers */
    int64_t tick;              /* nanoseconds */
    const char *boot;          /* in place of the kernel's boot ID */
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

/* The submitter sets `request` and `done`, zeroes the rest, and frees `reply` afterwards. */
struct dv_write {
    struct dv_slice request;
    void (*done)(struct dv_write *write);
    enum dv_outcome outcome;
    struct dv_buf reply;
    uint64_t index; /* of its entry; without one, of the state that it read */
    bool has_entry;
    struct dv_write *next;
};

void dv_replica_submit(struct dv_replica *replica, struct dv_write *write);

/* Returns false to refuse. It runs again for the same request if Raft turns its batch away. */
typedef bool dv_handler(void *context, struct dv_txn *txn, struct dv_slice request,
                        struct dv_buf *reply);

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

struct dv_replica_status {
    struct dv_raft_status raft;
    struct dv_raft_members members;
    bool ready; /* a leader that has applied all that earlier leaders committed */
    uint64_t applied, snapshot_index, first_index;
    struct dv_error fault; /* why nothing can be written; an empty message if it can */
};

void dv_replica_status(struct dv_replica *replica, struct dv_replica_status *status);

/* `changed` is called at once, and then whenever role, term, leader, members or readiness have. */
struct dv_listener {
    void (*changed)(struct dv_listener *listener);
    struct dv_listener *next;
};

void dv_replica_listen(struct dv_replica *replica, struct dv_listener *listener);
void dv_replica_unlisten(struct dv_replica *replica, struct dv_listener *listener);

/* Other servers */

/* Takes what a transport was given to send. With a snapshot, `snapshot` is the path of the received
 * file, in the replica's directory and named "snapshot-..."; it is checked and synced on this
 * thread, and taken over whatever the result. Otherwise it is NULL. */
[[nodiscard]] bool dv_replica_receive(struct dv_replica *replica, struct dv_slice message,
                                      const char *snapshot, struct dv_error *err);
void dv_replica_snapshot_ended(struct dv_replica *replica, const struct dv_raft_id *to);

/* As dv_raft_change_members and dv_raft_transfer. Each waits for Raft's thread to start or refuse
 * it; the status shows when it is complete. */
[[nodiscard]] bool dv_replica_change_members(struct dv_replica *replica,
                                             const struct dv_raft_members *next);
[[nodiscard]] bool dv_replica_transfer(struct dv_replica *replica, const struct dv_raft_id *to);
