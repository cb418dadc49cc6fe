/* Opening and closing, and the calls that only touch what is under the lock. */
#include "core/base/memory.h"
#include "core/replica/internal.h"

#include <sys/eventfd.h>

static void init_condition(pthread_cond_t *condition) {
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &steady);
    pthread_condattr_destroy(&steady);
}

static struct dv_replica *new_replica(const struct dv_replica_options *options) {
    struct dv_replica *replica = dv_alloc(1, sizeof *replica);
    replica->options = (struct dv_replica_options){
        .durable = options->durable,

        .snapshot_bytes = options->snapshot_bytes ? options->snapshot_bytes : 16 << 20,
        .trailing_entries = options->trailing_entries ? options->trailing_entries : 8192,
        .tick = options->tick ? options->tick : 25 * DV_MILLISECOND,
    };
    replica->dir = dv_copy(options->dir, strlen(options->dir));
    replica->dir_fd = replica->driver.bell = -1;
    replica->store.watches = dv_watches_new();
    replica->store.newest_format = options->format ? options->format : 1;
    replica->txn.store = &replica->store;
    replica->references = 1;
    replica->users = 1;
    replica->writes_end = &replica->writes;
    replica->inputs_end = &replica->inputs;
    pthread_mutex_init(&replica->lock, NULL);

    init_condition(&replica->writer_wake);
    init_condition(&replica->answered);
    return replica;
}

struct dv_replica *dv_replica_open(const struct dv_replica_options *options, struct dv_error *err) {
    struct dv_replica *replica = new_replica(options);
    if (dv_replica_recover(replica, options, err) && dv_driver_start(replica, err))
        return replica;
    dv_replica_close(replica);
    dv_replica_release(replica);
    return NULL;
}

static void stop_using_files(struct dv_replica *replica) {
    pthread_mutex_lock(&replica->lock);
    bool last = --replica->users == 0;
    pthread_mutex_unlock(&replica->lock);
    if (last)
        dv_replica_close_files(replica);
}

void dv_replica_close(struct dv_replica *replica) {
    pthread_mutex_lock(&replica->lock);
    bool again = atomic_exchange(&replica->closing, true);
    pthread_cond_signal(&replica->writer_wake);
    while (replica->serving)
        pthread_cond_wait(&replica->answered, &replica->lock);
    struct dv_write *writes = replica->writes;
    replica->writes = NULL;
    pthread_mutex_unlock(&replica->lock);
    if (again)
        return;

    dv_writes_end(writes, DV_OUTCOME_FAILED, DV_CLOSED);
    dv_compaction_join(replica);
    bool was_running = replica->driver.started;
    dv_driver_stop(replica);
    if (was_running)
        dv_replica_mark_clean(replica);
    stop_using_files(replica);
}

struct dv_replica *dv_replica_retain(struct dv_replica *replica) {
    replica->references++;
    return replica;
}

void dv_replica_release(struct dv_replica *replica) {
    if (--replica->references > 0)
        return;
    if (replica->store.cache)
        replica->store.cache->free(replica->store.cache);
    dv_txn_free(&replica->txn);
    dv_watches_free(replica->store.watches);

    pthread_cond_destroy(&replica->writer_wake);
    pthread_cond_destroy(&replica->answered);
    pthread_mutex_destroy(&replica->lock);
    free(replica->dir);
    free(replica);
}

void dv_replica_wait(struct dv_replica *replica, pthread_cond_t *condition, int64_t deadline) {
    struct timespec until = {deadline / DV_SECOND, deadline % DV_SECOND};
    if (deadline == 0)
        pthread_cond_wait(condition, &replica->lock);
    else
        pthread_cond_timedwait(condition, &replica->lock, &until);
}

void dv_replica_poke_driver(struct dv_replica *replica) {
    replica->driver_poked = true;
    if (replica->driver_sleeping)
        eventfd_write(replica->driver.bell, 1);
    replica->driver_sleeping = false;
}

void dv_writes_end(struct dv_write *writes, enum dv_outcome outcome, const char *reason) {
    for (struct dv_write *write = writes, *next; write; write = next) {
        next = write->next;
        write->outcome = outcome;
        write->index = write->reply.len = 0;
        dv_buf_text(&write->reply, reason);
        write->done(write);
    }
}

void dv_replica_submit(struct dv_replica *replica, struct dv_write *write) {
    write->next = NULL;
    pthread_mutex_lock(&replica->lock);
    bool closing = replica->closing;
    if (!closing) {
        *replica->writes_end = write;
        replica->writes_end = &write->next;
    }
    bool writer_is_free = !replica->proposal;
    pthread_mutex_unlock(&replica->lock);
    if (closing)
        dv_writes_end(write, DV_OUTCOME_FAILED, DV_CLOSED);
    else if (writer_is_free)
        pthread_cond_signal(&replica->writer_wake);
}

bool dv_replica_attach(struct dv_replica *replica, struct dv_cache *cache) {
    pthread_mutex_lock(&replica->lock);
    bool ok = !replica->serving && !replica->store.cache;
    if (ok)
        replica->store.cache = cache;
    pthread_mutex_unlock(&replica->lock);
    return ok;
}

bool dv_replica_view(struct dv_replica *replica, struct dv_view *view, struct dv_error *err) {
    pthread_mutex_lock(&replica->lock);
    bool open = !replica->closing;
    replica->users += open;
    pthread_mutex_unlock(&replica->lock);
    if (!open)
        return dv_fail(err, DV_CLOSED);
    if (dv_view_open(view, &replica->store.db, err))
        return true;
    stop_using_files(replica);
    return false;
}

void dv_replica_end_view(struct dv_replica *replica, struct dv_view *view) {
    dv_view_close(view);
    stop_using_files(replica);
}

struct dv_watches *dv_replica_watches(struct dv_replica *replica) {
    return replica->store.watches;
}

bool dv_replica_is_ready(const struct dv_replica *replica) {
    const struct dv_raft_status *raft = &replica->raft_status;
    return raft->role == DV_RAFT_LEADER && replica->applied >= raft->term_start;
}

/* Nobody else can be elected, or commit a change of members, unless this server hears of it. */
bool dv_replica_is_sole_voter(const struct dv_replica *replica) {
    const struct dv_raft_members *members = &replica->members;
    return dv_replica_is_ready(replica) && replica->raft_status.commit >= members->index &&
           dv_raft_members_voters(members) == 1;
}

bool dv_replica_reads_alone(struct dv_replica *replica) {
    pthread_mutex_lock(&replica->lock);
    bool alone = dv_replica_is_sole_voter(replica);
    pthread_mutex_unlock(&replica->lock);
    return alone;
}

void dv_replica_barrier(struct dv_replica *replica, struct dv_barrier *barrier) {
    pthread_mutex_lock(&replica->lock);
    if (replica->raft_status.role == DV_RAFT_LEADER) {
        barrier->next = replica->barriers;
        replica->barriers = barrier;
        dv_replica_poke_driver(replica);
    } else {
        barrier->done(barrier, false);
    }
    pthread_mutex_unlock(&replica->lock);
}

void dv_replica_settle_barriers(struct dv_replica *replica) {
    const struct dv_raft_status *raft = &replica->raft_status;
    for (struct dv_barrier **link = &replica->barriers, *barrier; (barrier = *link);) {
        bool asked = barrier->round > 0;
        bool lost = raft->role != DV_RAFT_LEADER || (asked && barrier->term != raft->term);
        bool ok = !lost && asked && raft->confirmed >= barrier->round &&
                  replica->applied >= barrier->index;
        if (ok || lost || replica->state_fault.message[0]) {
            *link = barrier->next;
            barrier->done(barrier, ok);
        } else {
            link = &barrier->next;
        }
    }
}

void dv_replica_status(struct dv_replica *replica, struct dv_replica_status *status) {
    pthread_mutex_lock(&replica->lock);
    *status = (struct dv_replica_status){
        .id = replica->id,
        .raft = replica->raft_status,
        .leader_heard_at = replica->leader_heard_at,
        .members = replica->members,
        .ready = dv_replica_is_ready(replica),
        .applied = replica->applied,
        .snapshot_index = replica->snapshot_index,
        .first_index = replica->first_index,
        .fault = replica->log_fault.message[0] ? replica->log_fault : replica->state_fault,
    };
    memcpy(status->progress, replica->progress, sizeof status->progress);
    pthread_mutex_unlock(&replica->lock);
}

void dv_replica_listen(struct dv_replica *replica, struct dv_listener *listener) {
    pthread_mutex_lock(&replica->lock);
    listener->next = replica->listeners;
    replica->listeners = listener;
    listener->changed(listener);
    pthread_mutex_unlock(&replica->lock);
}

void dv_replica_unlisten(struct dv_replica *replica, struct dv_listener *listener) {
    pthread_mutex_lock(&replica->lock);
    struct dv_listener **link = &replica->listeners;
    while (*link != listener)
        link = &(*link)->next;
    *link = listener->next;
    pthread_mutex_unlock(&replica->lock);
}

void dv_replica_notify(struct dv_replica *replica) {
    for (struct dv_listener *listener = replica->listeners; listener; listener = listener->next)
        listener->changed(listener);
}
