/* internal.h - the state that the files of core/replica share, grouped by who may touch it. */
#pragma once
#include "core/base/clock.h"
#include "core/replica/link.h"
#include "core/replica/log.h"
#include "core/replica/replica.h"

#include <pthread.h>
#include <stdatomic.h>

#define DV_SNAPSHOT_PREFIX "snapshot-"
#define DV_CLOSED "the server is shutting down"
#define DV_NOT_LEADER "this server is not the leader"

/* How long a thread leaves a failing disk alone. */
#define DV_FAULT_PAUSE DV_SECOND

enum dv_verdict {
    DV_VERDICT_PENDING,
    DV_VERDICT_COMMITTED,
    DV_VERDICT_TURNED_AWAY, /* nothing was appended: the term or the first index has changed */
    DV_VERDICT_LOST,        /* appended, but leadership ended first */
    DV_VERDICT_FAILED,      /* the disk refused it, and nobody else has it */
};

/* A batch, which the writer lends to Raft's thread until there is a verdict. One without entries
 * asks only whether the state it read was current. */
struct dv_proposal {
    uint64_t term, first;
    const struct dv_slice *entries;
    size_t count;
    bool taken;
    uint64_t round;
    enum dv_verdict verdict;
    struct dv_error reason;
};

/* Work for Raft's thread. It owns what it points to, the file at `path` included. It is one of:
 * a new link; an end to old ones; a message, with a path if it is a snapshot; a snapshot that has
 * been saved here. */
struct dv_input {
    struct dv_input *next;
    struct dv_link *link;
    uint64_t oldest_link; /* the generation below which links are closed */
    struct dv_raft_message *message;
    char *path;
    struct dv_raft_position position; /* of a saved snapshot */
    struct dv_raft_members *members;  /* likewise */
};

struct dv_replica {
    /* Constant while open */
    struct dv_replica_options options; /* without its strings */
    char *dir;
    struct dv_raft_id id;
    int dir_fd; /* holds the lock */
    struct dv_db log;
    struct dv_store store;

    atomic_int references;
    atomic_bool closing;

    /* Under the lock */
    pthread_mutex_t lock;
    pthread_cond_t writer_wake, answered;
    struct dv_raft_status raft_status;
    struct dv_raft_members members;
    struct dv_progress progress[DV_RAFT_MAX_MEMBERS];
    int64_t leader_heard_at;
    uint64_t applied, snapshot_index, first_index;
    struct dv_error log_fault, state_fault;
    struct dv_write *writes, **writes_end;
    struct dv_input *inputs, **inputs_end;
    struct dv_proposal *proposal;
    struct dv_order *orders;
    struct dv_barrier *barriers;
    struct dv_listener *listeners;
    uint64_t snapshot_due; /* in dv_applied's bytes */
    size_t users;          /* of the files: each view, and one until the close */
    bool serving, saving, driver_poked, driver_sleeping, driver_stopping;

    /* Raft's thread; before it starts and after it ends, the opener */
    struct dv_driver {
        pthread_t thread;
        bool started;
        struct dv_raft *raft; /* NULL while the log cannot be written */
        struct dv_log_head head;
        struct dv_view view;
        struct dv_link *links;
        uint64_t transfers; /* snapshots received so far */
        int bell;           /* an eventfd, which any thread rings */
        bool damaged, sweeping;
        struct dv_error fault;
        int64_t next_tick, restart_at, next_relief;
    } driver;

    /* The writer; before it starts and after it ends, the opener */
    struct dv_txn txn;
    pthread_t saver;
    bool saver_started;
};

/* replica.c. Those marked need the lock. */
bool dv_replica_is_ready(const struct dv_replica *replica);                           /* lock */
bool dv_replica_is_sole_voter(const struct dv_replica *replica);                      /* lock */
void dv_replica_notify(struct dv_replica *replica);                                   /* lock */
void dv_replica_settle_barriers(struct dv_replica *replica);                          /* lock */
void dv_replica_poke_driver(struct dv_replica *replica);                              /* lock */
void dv_replica_wait(struct dv_replica *replica, pthread_cond_t *, int64_t deadline); /* lock */
/* Ends every write in the list. */
void dv_writes_end(struct dv_write *writes, enum dv_outcome outcome, const char *reason);

/* recovery.c */
bool dv_replica_recover(struct dv_replica *replica, const struct dv_replica_options *options,
                        struct dv_error *err);
void dv_replica_mark_clean(struct dv_replica *replica);
void dv_replica_close_files(struct dv_replica *replica);

/* driver.c */
bool dv_driver_load(struct dv_replica *replica, struct dv_error *err);
bool dv_driver_step(struct dv_replica *replica, struct dv_error *err);
bool dv_driver_start(struct dv_replica *replica, struct dv_error *err);
void dv_driver_stop(struct dv_replica *replica);

/* inputs.c */
void dv_input_post(struct dv_replica *replica, struct dv_input input);

void dv_inputs_free(struct dv_replica *replica, struct dv_input *inputs);

/* orders.c, with the lock: before Raft's inputs, and after its status is published. */
void dv_orders_start(struct dv_replica *replica);
void dv_orders_judge(struct dv_replica *replica);

/* peers.c, in the order of a step. A timeout below 0 is none. */
void dv_peers_wait(struct dv_driver *driver, int64_t timeout);
void dv_peers_add(struct dv_driver *driver, struct dv_link *link);
void dv_peers_hang_up(struct dv_driver *driver, uint64_t generation);
struct dv_input *dv_peers_read(struct dv_replica *replica);
/* Closes broken links, and tells Raft of that, of new ones and of snapshots that have arrived. */
void dv_peers_reap(struct dv_driver *driver);
void dv_peers_send(struct dv_replica *replica, const struct dv_raft_message *message);
void dv_peers_write(struct dv_driver *driver, bool step_is_over);
/* Whether the server is connected. Raises `heard_at` to when it last sent a message. */
bool dv_peers_contact(const struct dv_driver *driver, const struct dv_raft_id *id,
                      int64_t *heard_at);
void dv_peers_close(struct dv_driver *driver);

/* apply.c: brings the state towards `commit` by one batch. */
bool dv_replica_apply(struct dv_replica *replica, uint64_t commit, bool has_readers,
                      struct dv_error *err);
void dv_replica_set_applied(struct dv_replica *replica, struct dv_applied applied);

/* compaction.c */
char *dv_snapshot_path(const struct dv_replica *replica, uint64_t index);
/* Sets when the next snapshot is due. False if the current one cannot be used. */
bool dv_compaction_plan(struct dv_replica *replica, uint64_t snapshot_index, struct dv_error *err);
void dv_compaction_consider(struct dv_replica *replica, struct dv_applied applied);
void dv_compaction_join(struct dv_replica *replica);
/* On Raft's thread: name a finished file, and after the head is stored, drop the one it replaces.
 */
bool dv_compaction_place(struct dv_replica *replica, const char *path, uint64_t index,
                         struct dv_error *err);
void dv_compaction_remove(struct dv_replica *replica, uint64_t index);
void dv_compaction_adopt(struct dv_replica *replica, const struct dv_input *saved);
