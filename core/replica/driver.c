/* Raft's thread: it feeds the state machine, writes the log, and publishes what results. It sleeps
 * for good while this is the only server and nothing is asked of it. */
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/random.h"

#include "core/replica/internal.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { ELECTION_TICKS = 28, HEARTBEAT_TICKS = 3, MESSAGE_ENTRIES = 1024, MESSAGE_BYTES = 1 << 20 };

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
    dv_log(DV_LOG_ERROR, "raft", "this server has stopped taking part: %s; %s",
           driver->fault.message,
           driver->damaged ? "check its disk, and restart it" : "it will try again");
    dv_raft_free(driver->raft);
    driver->raft = NULL;
    driver->restart_at = driver->damaged ? 0 : dv_clock_steady() + DV_FAULT_PAUSE;
}

static void send_messages(struct dv_replica *replica) {
    struct dv_driver *driver = &replica->driver;
    struct dv_raft_message message;
    while (!driver->damaged && dv_raft_next_message(driver->raft, &message))
        dv_peers_send(replica, &message);
    dv_view_close(&driver->view);
    dv_peers_write(driver, false);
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
                      const struct dv_input *inputs, bool *in_doubt, struct dv_error *err) {
    struct dv_log_head *head = &replica->driver.head;
    if (replica->options.durable && !write->durable && !write->install)
        return dv_log_append(&replica->log, write, in_doubt, err);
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
        bool in_doubt = false;
        if (!write_log(replica, &write, inputs, &in_doubt, &driver->fault)) {
            struct dv_raft_position last;
            driver->damaged = !read_log(replica, &last, &(struct dv_error){0});
            if (driver->damaged || in_doubt || last.index >= write.first ||
                !dv_raft_retract(driver->raft))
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
    dv_orders_start(replica);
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

static void publish_members(struct dv_replica *replica, const struct dv_raft_members *members) {
    struct dv_progress progress[DV_RAFT_MAX_MEMBERS] = {0};
    for (size_t i = 0; i < members->count; i++) {
        int at = dv_raft_members_find(&replica->members, &members->list[i].id);
        if (at >= 0)
            progress[i] = replica->progress[at];
    }
    memcpy(replica->progress, progress, sizeof progress);
    replica->members = *members;
}

/* True if a member has been connected or cut off. */
static bool publish_progress(struct dv_replica *replica) {
    const struct dv_driver *driver = &replica->driver;
    bool changed = false;
    for (size_t i = 0; i < replica->members.count; i++) {
        struct dv_progress *progress = &replica->progress[i];
        bool connected =
            dv_peers_contact(driver, &replica->members.list[i].id, &progress->heard_at);
        changed |= connected != progress->connected;
        progress->connected = connected;
        progress->match = driver->raft ? dv_raft_match(driver->raft, i) : 0;
    }
    if (replica->raft_status.role == DV_RAFT_LEADER)
        replica->leader_heard_at = dv_clock_steady();
    else
        dv_peers_contact(driver, &replica->raft_status.leader, &replica->leader_heard_at);
    return changed;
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
            publish_members(replica, &durable->members);
            changed = true;
        }
    }

    judge_proposal(replica, written);
    dv_replica_settle_barriers(replica);
    bool reconnected = publish_progress(replica);
    dv_orders_judge(replica);
    if (changed || reconnected)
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
    replica->driver_poked = replica->driver_sleeping = false;
    take_requests(replica);
    pthread_mutex_unlock(&replica->lock);

    for (struct dv_input *input = inputs; input; input = input->next) {
        if (input->link)
            dv_peers_add(driver, input->link);
        input->link = NULL;
        if (input->oldest_link)
            dv_peers_hang_up(driver, input->oldest_link);
    }
    struct dv_input *messages = dv_peers_read(replica);
    for (const struct dv_input *input = messages; input && driver->raft; input = input->next)
        dv_raft_receive(driver->raft, input->message);
    dv_peers_reap(driver);
    bool written = false;
    if (driver->raft) {
        tick_if_due(replica);
        written = flush(replica, messages);
    }
    dv_peers_write(driver, true);
    dv_inputs_free(replica, messages);
    for (const struct dv_input *input = inputs; input && driver->raft; input = input->next) {
        if (input->members)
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

/* False once the thread is to end. */
static bool wait_for_work(struct dv_replica *replica) {
    struct dv_driver *driver = &replica->driver;
    pthread_mutex_lock(&replica->lock);
    int64_t deadline = !driver->raft               ? driver->restart_at
                       : replica->raft_status.idle ? 0
                                                   : driver->next_tick;
    bool sleeping = !replica->driver_poked && !(driver->raft && driver->sweeping);
    bool stopping = replica->driver_stopping;
    replica->driver_sleeping = sleeping;
    pthread_mutex_unlock(&replica->lock);
    int64_t left = deadline - dv_clock_steady();
    if (!stopping)
        dv_peers_wait(driver, !sleeping ? 0 : deadline == 0 ? -1 : left > 0 ? left : 0);
    return !stopping;
}

static void *run(void *argument) {
    struct dv_replica *replica = argument;
    struct dv_driver *driver = &replica->driver;
    pthread_setname_np(pthread_self(), "raft");
    while (wait_for_work(replica)) {
        restart_if_due(replica);
        if (dv_driver_step(replica, &(struct dv_error){0}) && replica->options.durable)
            dv_db_pad(&replica->log);
        if (driver->raft && driver->sweeping)
            sweep(replica);
    }
    return NULL;
}

bool dv_driver_start(struct dv_replica *replica, struct dv_error *err) {
    replica->driver.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (replica->driver.bell >= 0)
        errno = pthread_create(&replica->driver.thread, NULL, run, replica);
    replica->driver.started = replica->driver.bell >= 0 && errno == 0;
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

    dv_driver_step(replica, &(struct dv_error){0}); /* turns away whatever is still waiting */
    dv_peers_close(driver);
    if (driver->bell >= 0)
        close(driver->bell);
}
