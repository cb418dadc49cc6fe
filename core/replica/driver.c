/* Raft's thread: it feeds the state machine, writes the log, and publishes what results. It sleeps
 * for good while this is the only server and nothing is asked of it. */
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/raft/wire.h"
#include "core/replica/internal.h"

#include <errno.h>
#include <fcntl.h>

enum { ELECTION_TICKS = 12, HEARTBEAT_TICKS = 2, MESSAGE_ENTRIES = 1024, MESSAGE_BYTES = 1 << 20 };

static bool read_entry(void *context, uint64_t index, struct dv_raft_entry *entry) {
    struct dv_replica *replica = context;
    struct dv_driver *driver = &replica->driver;
    driver->damaged =
        driver->damaged ||
        (!driver->view.txn && !dv_view_open(&driver->view, &replica->log, &driver->fault)) ||
        !dv_log_read(&driver->view, index, entry, &driver->fault);
    return !driver->damaged;
}

static bool read_log(struct dv_replica *replica, struct dv_raft_position *last,
                     struct dv_error *err) {
    struct dv_log_head *head = &replica->driver.head;
    struct dv_view view;
    bool ok = dv_view_open(&view, &replica->log, err) && dv_log_read_head(&view, head, err) &&
              dv_log_read_last(&view, head->durable.base, last, err);
    dv_view_close(&view);
    return ok;
}

bool dv_driver_load(struct dv_replica *replica, struct dv_error *err) {
    struct dv_driver *driver = &replica->driver;
    struct dv_raft_position last;
    if (!read_log(replica, &last, err))
        return false;
    struct dv_raft_options options = {
        .id = driver->head.owner,
        .election_ticks = ELECTION_TICKS,
        .heartbeat_ticks = HEARTBEAT_TICKS,
        .message_entries = MESSAGE_ENTRIES,
        .message_bytes = MESSAGE_BYTES,
        .read = read_entry,
        .context = replica,
    };
    dv_random(&options.seed, sizeof options.seed);
    pthread_mutex_lock(&replica->lock);
    uint64_t applied = replica->applied;
    pthread_mutex_unlock(&replica->lock);
    driver->raft = dv_raft_new(&options, &driver->head.durable, last, applied);
    driver->sweeping = driver->head.durable.base.index > 0;
    return true;
}

/* Stands down until the disk has had a rest; for good if what is on it cannot be trusted. */
static void stand_down(struct dv_driver *driver) {
    dv_log(DV_LOG_ERROR, "raft", "this server has stopped taking part: %s", driver->fault.message);
    dv_raft_free(driver->raft);
    driver->raft = NULL;
    driver->restart_at = driver->damaged ? 0 : dv_clock_steady() + DV_FAULT_PAUSE;
}

static int open_snapshot(struct dv_replica *replica, uint64_t index) {
    char *path = dv_snapshot_path(replica, index);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        dv_log(DV_LOG_ERROR, "raft", "cannot send %s: %s", path, strerrordesc_np(errno));
    free(path);
    return fd;
}

static void send_message(struct dv_replica *replica, const struct dv_raft_message *message) {
    struct dv_driver *driver = &replica->driver;
    struct dv_transport *transport = replica->options.transport;
    const struct dv_raft_members *members = &dv_raft_durable(driver->raft)->members;
    int at = dv_raft_members_find(members, &message->to);
    /* An answer may go to a server that this one does not know of yet, and so has no address. */
    struct dv_raft_member to =
        at >= 0 ? members->list[at] : (struct dv_raft_member){.id = message->to};
    int snapshot = -1;
    if (message->kind == DV_RAFT_SNAPSHOT &&
        (snapshot = open_snapshot(replica, message->at.index)) < 0) {
        dv_raft_snapshot_ended(driver->raft, &to.id);
        return;
    }
    dv_raft_encode(&driver->message, message);
    transport->send(transport, &to, dv_buf_slice(&driver->message), snapshot);
    dv_buf_reset(&driver->message);
}

static void send_messages(struct dv_replica *replica) {
    struct dv_driver *driver = &replica->driver;
    struct dv_raft_message message;
    while (!driver->damaged && dv_raft_next_message(driver->raft, &message)) {
        if (replica->options.transport)
            send_message(replica, &message);
    }
    dv_view_close(&driver->view);
}

static bool place_received(struct dv_replica *replica, const struct dv_input *inputs,
                           uint64_t index, struct dv_error *err) {
    for (const struct dv_input *input = inputs; input; input = input->next) {
        if (input->message && input->path && input->message->at.index == index)
            return dv_compaction_place(replica, input->path, index, err);
    }
    return dv_fail(err, "the snapshot to install was not received");
}

static bool write_log(struct dv_replica *replica, const struct dv_raft_write *write,
                      const struct dv_input *inputs, struct dv_error *err) {
    struct dv_log_head *head = &replica->driver.head;
    uint64_t old_snapshot = head->durable.snapshot.index;
    if (write->durable)
        head->durable = *write->durable;
    if (write->install && !place_received(replica, inputs, head->durable.snapshot.index, err))
        return false;
    if (!dv_log_write(&replica->log, write->durable ? head : NULL, write, err))
        return false;
    if (write->install)
        dv_compaction_remove(replica, old_snapshot);
    return true;
}

/* False if a write failed. The instance survives that only if it is known to have left nothing. */
static bool flush(struct dv_replica *replica, const struct dv_input *inputs) {
    struct dv_driver *driver = &replica->driver;
    struct dv_raft_write write;
    send_messages(replica);
    if (!driver->damaged && dv_raft_next_write(driver->raft, &write)) {
        if (!write_log(replica, &write, inputs, &driver->fault)) {
            struct dv_raft_position last;
            driver->damaged = !read_log(replica, &last, &(struct dv_error){0});
            if (driver->damaged || last.index >= write.first || !dv_raft_retract(driver->raft))
                stand_down(driver);
            return false;
        }
        driver->fault = (struct dv_error){0};
        dv_raft_written(driver->raft);
        send_messages(replica);
    }
    if (!driver->damaged)
        return true;
    stand_down(driver);
    return false;
}

static void give_verdict(struct dv_replica *replica, enum dv_verdict verdict) {
    replica->proposal->verdict = verdict;
    replica->proposal = NULL;
    pthread_cond_signal(&replica->writer_wake);
}

/* With the lock, while the published status is still the instance's. */
static void take_requests(struct dv_replica *replica) {
    struct dv_raft *raft = replica->driver.raft;
    struct dv_proposal *proposal = replica->proposal;
    uint64_t index;
    if (proposal && !proposal->taken) {
        proposal->taken = true;
        bool accepted = raft &&
                        dv_raft_propose(raft, proposal->term, proposal->first, proposal->entries,
                                        proposal->count) &&
                        (proposal->count > 0 || dv_raft_read(raft, &proposal->round, &index));
        if (!accepted)
            give_verdict(replica, DV_VERDICT_TURNED_AWAY);
    }
    /* New barriers are at the front. */
    for (struct dv_barrier *barrier = replica->barriers; raft && barrier && barrier->round == 0;
         barrier = barrier->next) {
        if (dv_raft_read(raft, &barrier->round, &barrier->index))
            barrier->term = replica->raft_status.term;
    }
}

static void judge_proposal(struct dv_replica *replica, bool written) {
    struct dv_proposal *proposal = replica->proposal;
    const struct dv_raft_status *raft = &replica->raft_status;
    if (!proposal || !proposal->taken)
        return;
    if (!written)
        proposal->reason = replica->driver.fault;
    if (raft->role != DV_RAFT_LEADER || raft->term != proposal->term)
        give_verdict(replica, DV_VERDICT_LOST);
    else if (!written)
        give_verdict(replica, DV_VERDICT_FAILED);
    else if (raft->commit >= proposal->first + proposal->count - 1 &&
             raft->confirmed >= proposal->round)
        give_verdict(replica, DV_VERDICT_COMMITTED);
}

/* With the lock. */
static void publish(struct dv_replica *replica, bool written) {
    const struct dv_driver *driver = &replica->driver;
    const struct dv_raft_durable *durable = &driver->head.durable;
    struct dv_raft_status old = replica->raft_status;
    struct dv_raft_status new = {.term = old.term, .last_index = old.last_index, .idle = true};
    if (driver->raft)
        new = dv_raft_status(driver->raft);
    if (new.commit < old.commit)
        new.commit = old.commit;
    bool changed =
        new.role != old.role || new.term != old.term || !dv_raft_id_equal(&new.leader, &old.leader);
    replica->raft_status = new;
    replica->log_fault = driver->fault;
    if (driver->raft) {
        replica->snapshot_index = durable->snapshot.index;
        replica->first_index = durable->base.index + 1;
        /* After a change of leader, another list may have the same index. */
        if (changed || durable->members.index != replica->members.index) {
            replica->members = durable->members;
            changed = true;
        }
    }

    judge_proposal(replica, written);
    dv_replica_settle_barriers(replica);
    if (changed)
        dv_replica_notify(replica);
    if (changed || new.commit != old.commit || new.transferring != old.transferring)
        pthread_cond_signal(&replica->writer_wake);
}

static void tick_if_due(struct dv_replica *replica) {
    struct dv_driver *driver = &replica->driver;
    int64_t now = dv_clock_steady();
    /* Ticks missed in a stall are not made up: the others were not heard because we were deaf. */
    if (now >= driver->next_tick) {
        driver->next_tick = now + replica->options.tick;
        dv_raft_tick(driver->raft);
    }
}

bool dv_driver_step(struct dv_replica *replica, struct dv_error *err) {
    struct dv_driver *driver = &replica->driver;
    pthread_mutex_lock(&replica->lock);
    struct dv_input *inputs = replica->inputs;
    replica->inputs = NULL;
    replica->inputs_end = &replica->inputs;
    replica->driver_poked = false;
    take_requests(replica);
    pthread_mutex_unlock(&replica->lock);

    bool written = false;
    if (driver->raft) {
        dv_inputs_feed(replica, inputs);
        tick_if_due(replica);
        written = flush(replica, inputs);
    }
    for (const struct dv_input *input = inputs; input && driver->raft; input = input->next) {
        if (input->kind == DV_INPUT_SNAPSHOT_SAVED)
            dv_compaction_adopt(replica, input);
    }

    pthread_mutex_lock(&replica->lock);
    publish(replica, written);
    pthread_mutex_unlock(&replica->lock);
    dv_inputs_free(replica, inputs);
    if (!written)
        *err = driver->fault;
    return written;
}

/* A slice at a time, so that writes and heartbeats go between. */
static void sweep(struct dv_replica *replica) {
    struct dv_driver *driver = &replica->driver;
    struct dv_error err;
    if (dv_log_sweep(&replica->log, driver->head.durable.base.index, &driver->sweeping, &err))
        return;
    driver->sweeping = false;
    dv_log(DV_LOG_WARN, "raft", "cannot remove old entries: %s", err.message);
}

static void restart_if_due(struct dv_replica *replica) {
    struct dv_driver *driver = &replica->driver;
    if (driver->restart_at == 0 || dv_clock_steady() < driver->restart_at)
        return;
    driver->restart_at = 0;
    if (dv_driver_load(replica, &driver->fault))
        driver->fault = (struct dv_error){0};
}

static void *run(void *argument) {
    struct dv_replica *replica = argument;
    struct dv_driver *driver = &replica->driver;
    pthread_setname_np(pthread_self(), "raft");
    for (;;) {
        pthread_mutex_lock(&replica->lock);
        int64_t deadline = !driver->raft               ? driver->restart_at
                           : replica->raft_status.idle ? 0
                                                       : driver->next_tick;
        if (!replica->driver_poked && !(driver->raft && driver->sweeping))
            dv_replica_wait(replica, &replica->driver_wake, deadline);
        bool stopping = replica->driver_stopping;
        pthread_mutex_unlock(&replica->lock);
        if (stopping)
            return NULL;
        restart_if_due(replica);
        dv_driver_step(replica, &(struct dv_error){0});
        if (driver->raft && driver->sweeping)
            sweep(replica);
    }
}

bool dv_driver_start(struct dv_replica *replica, struct dv_error *err) {
    errno = pthread_create(&replica->driver.thread, NULL, run, replica);
    replica->driver.started = errno == 0;
    return replica->driver.started || dv_fail_errno(err, "starting Raft's thread");
}

void dv_driver_stop(struct dv_replica *replica) {
    struct dv_driver *driver = &replica->driver;
    pthread_mutex_lock(&replica->lock);
    replica->driver_stopping = true;
    dv_replica_poke_driver(replica);
    pthread_mutex_unlock(&replica->lock);
    if (driver->started)
        pthread_join(driver->thread, NULL);
    dv_raft_free(driver->raft);
    driver->raft = NULL;
    dv_buf_free(&driver->message);
    dv_driver_step(replica, &(struct dv_error){0}); /* turns away whatever is still waiting */
}
