/* Taking entries (3.5) and snapshots (5.1) from the leader of the current term. */
#include "core/raft/internal.h"

static void answer(struct dv_raft *raft, const struct dv_raft_message *request,
                   struct dv_raft_message reply) {
    reply.kind = DV_RAFT_APPEND_REPLY;
    reply.term = raft->durable.term;
    reply.round = request->round;
    dv_raft_send(raft, &request->from, reply);
}

static void acknowledge(struct dv_raft *raft, const struct dv_raft_message *request,
                        uint64_t index) {
    answer(raft, request, (struct dv_raft_message){.ok = true, .at.index = index});
}

static void refuse(struct dv_raft *raft, const struct dv_raft_message *append) {
    struct dv_raft_message reply = {.at = append->at};
    if (dv_raft_log_last_within(raft, append->at, &reply.hint))
        answer(raft, append, reply);
}

static bool holds(const struct dv_raft *raft, struct dv_raft_position at) {
    uint64_t term;
    return at.index <= raft->last.index && dv_raft_log_term(raft, at.index, &term) &&
           term == at.term;
}

static void follow_sender(struct dv_raft *raft, const struct dv_raft_message *message) {
    dv_raft_follow(raft, message->term, &message->from);
    if (raft->durable.cluster == 0) {
        raft->durable.cluster = message->cluster;
        raft->durable_changed = true;
    }
}

static bool is_well_formed(const struct dv_raft_message *append) {
    uint64_t term = append->at.term;
    for (size_t i = 0; i < append->count; i++) {
        const struct dv_raft_entry *entry = &append->entries[i];
        if (entry->term < term || !dv_raft_log_entry_valid(entry, append->at.index + 1 + i)) {
            return false;
        }
        term = entry->term;
    }
    return term <= append->term;
}

void dv_raft_on_append(struct dv_raft *raft, const struct dv_raft_message *append) {
    if (!is_well_formed(append))
        return;
    follow_sender(raft, append);

    /* What is committed matches any leader's log, and may be compacted here: skip it. */
    struct dv_raft_position at = append->at;
    size_t taken = 0;
    for (; taken < append->count && at.index < raft->commit; taken++) {
        at = (struct dv_raft_position){at.index + 1, append->entries[taken].term};
    }
    if (at.index < raft->commit) {
        acknowledge(raft, append, raft->commit);
        return;
    }
    if (!holds(raft, at)) {
        refuse(raft, append);
        return;
    }

    for (; taken < append->count; taken++) {
        struct dv_raft_position next = {at.index + 1, append->entries[taken].term};
        /* Only a conflict cuts the log: a late copy of an old message must not. */
        if (next.index <= raft->last.index) {
            uint64_t term;
            if (!dv_raft_log_term(raft, next.index, &term))
                return;
            if (term != next.term)
                dv_raft_log_cut_after(raft, at);
        }
        if (next.index > raft->last.index)
            dv_raft_log_append(raft, append->entries[taken]);
        at = next;
    }
    raft->commit = dv_raft_max(raft->commit, dv_raft_min(append->commit, at.index));
    acknowledge(raft, append, at.index);
}

void dv_raft_on_snapshot(struct dv_raft *raft, const struct dv_raft_message *snapshot) {
    follow_sender(raft, snapshot);
    if (snapshot->at.index > raft->commit) {
        /* Entries after a matching one may have been acknowledged, so that log is kept. */
        if (holds(raft, snapshot->at)) {
            raft->commit = snapshot->at.index;
        } else {
            dv_raft_log_install(raft, snapshot->at, snapshot->members);
        }
    }
    acknowledge(raft, snapshot, raft->commit);
}
