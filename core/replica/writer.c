/* The write path: run the waiting handlers in one transaction, have Raft commit their effects, then
 * commit the transaction, and only then answer. */
#include "core/base/log.h"
#include "core/replica/internal.h"

/* A batch takes no further write once it has reached one of these. */
enum { BATCH_ENTRIES = 1024, BATCH_BYTES = 4 << 20 };
#define BATCH_TIME (40 * DV_MILLISECOND)

struct batch {
    struct dv_replica *replica;
    dv_handler *handler;
    void *context;
    uint64_t term;
    struct dv_write *writes;
};

static void put_back(struct dv_replica *replica, struct dv_write *writes) {
    if (!writes)
        return;
    struct dv_write *last = writes;
    while (last->next)
        last = last->next;
    pthread_mutex_lock(&replica->lock);
    if (!replica->writes)
        replica->writes_end = &last->next;
    last->next = replica->writes;
    replica->writes = writes;
    pthread_mutex_unlock(&replica->lock);
}

/* False if the whole transaction is lost. */
static bool run_handler(struct batch *batch, struct dv_write *write, struct dv_error *err) {
    struct dv_txn *txn = &batch->replica->txn;
    write->reply.len = 0;
    bool accepted = write->handler
                        ? write->handler(write, txn, write->request, &write->reply)
                        : batch->handler(batch->context, txn, write->request, &write->reply);
    write->outcome = accepted ? DV_OUTCOME_OK : DV_OUTCOME_REFUSED;
    if (!dv_txn_sound(txn, err)) {
        write->outcome = DV_OUTCOME_FAILED;
        write->reply.len = 0;
        dv_buf_text(&write->reply, err->message);
    }
    write->has_entry = write->outcome == DV_OUTCOME_OK && dv_txn_size(txn) > 0;
    write->index = dv_state_index(txn->applied) + write->has_entry;
    if (write->has_entry)
        return dv_txn_keep(txn, batch->term, err);
    return dv_txn_discard(txn, err);
}

static bool run_handlers(struct batch *batch, struct dv_error *err) {
    const struct dv_txn *txn = &batch->replica->txn;
    int64_t deadline = dv_clock_steady() + BATCH_TIME;
    for (struct dv_write *write = batch->writes; write; write = write->next) {
        if (!run_handler(batch, write, err))
            return false;
        if (txn->count == BATCH_ENTRIES || txn->effects.len >= BATCH_BYTES ||
            dv_clock_steady() >= deadline) {
            put_back(batch->replica, write->next);
            write->next = NULL;
        }
    }
    return true;
}

static enum dv_verdict propose(struct batch *batch, struct dv_error *reason) {
    struct dv_replica *replica = batch->replica;
    const struct dv_txn *txn = &replica->txn;
    struct dv_slice entries[BATCH_ENTRIES];
    for (size_t i = 0; i < txn->count; i++)
        entries[i] = dv_txn_entry(txn, i);
    struct dv_proposal proposal = {
        .term = batch->term,
        .first = txn->applied.index - txn->count + 1,
        .entries = entries,
        .count = txn->count,
    };
    dv_fail(&proposal.reason, "leadership was lost before the write was committed");

    pthread_mutex_lock(&replica->lock);
    if (txn->count == 0 && dv_replica_is_sole_voter(replica) &&
        replica->raft_status.term == batch->term) {
        proposal.verdict = DV_VERDICT_COMMITTED;
    } else {
        replica->proposal = &proposal;
        dv_replica_poke_driver(replica);
    }
    while (proposal.verdict == DV_VERDICT_PENDING)
        pthread_cond_wait(&replica->writer_wake, &replica->lock);
    replica->proposal = NULL;
    pthread_mutex_unlock(&replica->lock);
    *reason = proposal.reason;
    return proposal.verdict;
}

/* The handlers' replies are void: they read state that may never be. A write that made no entry has
 * certainly left nothing, and gets the outcome `others`. */
static void end_in_doubt(struct batch *batch, enum dv_outcome others, const char *reason) {
    for (struct dv_write *write = batch->writes, *next; write; write = next) {
        next = write->next;
        write->next = NULL;
        dv_writes_end(write, write->has_entry ? DV_OUTCOME_UNKNOWN : others, reason);
    }
}

static void set_state_fault(struct dv_replica *replica, const struct dv_error *err) {
    pthread_mutex_lock(&replica->lock);
    bool is_new = strcmp(replica->state_fault.message, err->message) != 0;
    replica->state_fault = *err;
    dv_replica_settle_barriers(replica);
    pthread_mutex_unlock(&replica->lock);
    if (is_new)
        dv_log(DV_LOG_ERROR, "raft", "cannot update the state: %s", err->message);
}

static void commit(struct batch *batch) {
    struct dv_replica *replica = batch->replica;
    struct dv_txn *txn = &replica->txn;
    struct dv_error err;
    if (txn->count == 0) {
        dv_txn_abort(txn);
    } else if (dv_txn_commit(txn, &err)) {
        dv_replica_set_applied(replica, txn->applied);
    } else {
        /* The entries are committed, and will be applied from the log when the disk allows. */
        set_state_fault(replica, &err);
        end_in_doubt(batch, DV_OUTCOME_FAILED, err.message);
        return;
    }
    for (struct dv_write *write = batch->writes, *next; write; write = next) {
        next = write->next;
        write->done(write);
    }
    dv_compaction_consider(replica, txn->applied);
}

static void run_batch(struct batch *batch) {
    struct dv_txn *txn = &batch->replica->txn;
    struct dv_error err;
    enum dv_verdict verdict = DV_VERDICT_FAILED;
    if (dv_txn_begin(txn, &err) && run_handlers(batch, &err))
        verdict = propose(batch, &err);
    if (verdict == DV_VERDICT_COMMITTED) {
        commit(batch);
        return;
    }
    dv_txn_abort(txn);
    if (verdict == DV_VERDICT_TURNED_AWAY)
        put_back(batch->replica, batch->writes);
    else if (verdict == DV_VERDICT_LOST)
        end_in_doubt(batch, DV_OUTCOME_NOT_LEADER, err.message);
    else
        dv_writes_end(batch->writes, DV_OUTCOME_FAILED, err.message);
}

static struct dv_write *take_writes(struct dv_replica *replica) {
    struct dv_write *writes = replica->writes;
    replica->writes = NULL;
    replica->writes_end = &replica->writes;
    return writes;
}

/* These three are called with the lock, and let go of it while they work. */

static bool catch_up(struct dv_replica *replica) {
    struct dv_error err;
    uint64_t commit = replica->raft_status.commit;
    pthread_mutex_unlock(&replica->lock);
    bool ok = dv_replica_apply(replica, commit, true, &err);
    if (!ok)
        set_state_fault(replica, &err);
    pthread_mutex_lock(&replica->lock);
    return ok;
}

static void turn_away(struct dv_replica *replica, enum dv_outcome outcome, struct dv_error why) {
    struct dv_write *writes = take_writes(replica);
    pthread_mutex_unlock(&replica->lock);
    dv_writes_end(writes, outcome, why.message);
    pthread_mutex_lock(&replica->lock);
}

static void write_waiting(struct batch *batch) {
    struct dv_replica *replica = batch->replica;
    batch->term = replica->raft_status.term;
    batch->writes = take_writes(replica);
    pthread_mutex_unlock(&replica->lock);
    run_batch(batch);
    pthread_mutex_lock(&replica->lock);
}

bool dv_replica_serve(struct dv_replica *replica, dv_handler *handler, void *context) {
    struct batch batch = {.replica = replica, .handler = handler, .context = context};
    const struct dv_raft_status *raft = &replica->raft_status;
    int64_t retry_at = 0;
    pthread_mutex_lock(&replica->lock);
    if (replica->serving) {
        pthread_mutex_unlock(&replica->lock);
        return false;
    }
    replica->serving = true;
    while (!replica->closing) {
        bool behind = raft->commit > replica->applied, leading = raft->role == DV_RAFT_LEADER;
        if (behind && dv_clock_steady() >= retry_at) {
            retry_at = catch_up(replica) ? 0 : dv_clock_steady() + DV_FAULT_PAUSE;
        } else if (replica->writes && !leading) {
            bool faulty = replica->log_fault.message[0] && replica->members.count == 1;
            turn_away(replica, faulty ? DV_OUTCOME_FAILED : DV_OUTCOME_NOT_LEADER,
                      replica->log_fault);
        } else if (replica->writes && behind) {
            turn_away(replica, DV_OUTCOME_FAILED, replica->state_fault);
        } else if (replica->writes && replica->applied == raft->last_index && !raft->transferring) {
            /* With the whole log applied, so is this leader's no-op. */
            write_waiting(&batch);
        } else {
            dv_replica_wait(replica, &replica->writer_wake, behind ? retry_at : 0);
        }
    }
    replica->serving = false;
    pthread_cond_broadcast(&replica->answered);
    pthread_mutex_unlock(&replica->lock);
    return true;
}
