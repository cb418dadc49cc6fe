/* The life of an instance, and the routing of its inputs and outputs. */
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/raft/internal.h"

struct dv_raft *dv_raft_new(const struct dv_raft_options *options,
                            const struct dv_raft_durable *durable, struct dv_raft_position last,
                            uint64_t applied) {
    struct dv_raft *raft = dv_alloc(1, sizeof *raft);
    raft->options = *options;
    raft->random = options->seed;
    raft->durable = *durable;
    raft->last = last;
    raft->written = last.index;
    raft->commit = dv_raft_max(applied, durable->snapshot.index);
    raft->sending = dv_alloc(options->message_entries, sizeof *raft->sending);
    dv_raft_follow(raft, durable->term, NULL);
    dv_raft_stand_if_alone(raft);
    return raft;
}

void dv_raft_free(struct dv_raft *raft) {
    if (!raft)
        return;
    dv_buf_free(&raft->members_data);
    free(raft->unwritten);
    free(raft->outbox);
    free(raft->sending);
    free(raft);
}

bool dv_raft_bootstrap(struct dv_raft *raft, const struct dv_raft_members *members) {
    if (raft->last.index > 0 || raft->durable.term > 0 ||
        !dv_raft_members_may_follow(members, members))
        return false;
    struct dv_raft_members founders = *members;
    raft->durable.cluster = dv_raft_members_settle(&founders, "founded");
    dv_raft_follow(raft, 1, NULL);
    dv_raft_log_append_members(raft, &founders);
    raft->commit = 1; /* nobody can hold another first entry */
    dv_raft_stand_if_alone(raft);
    return true;
}

bool dv_raft_recover(struct dv_raft_durable *durable, const struct dv_raft_members *members) {
    if (!dv_raft_members_may_follow(members, members))
        return false;
    durable->members = *members;
    durable->cluster = dv_raft_members_settle(&durable->members, "recovered");
    durable->previous = durable->members;
    return true;
}

bool dv_raft_is_self(const struct dv_raft *raft, size_t member) {
    return dv_raft_id_equal(&raft->durable.members.list[member].id, &raft->options.id);
}

void dv_raft_tick(struct dv_raft *raft) {
    if (raft->role == DV_RAFT_LEADER) {
        dv_raft_leader_tick(raft);
    } else if (++raft->elapsed >= raft->timeout) {
        dv_raft_follow(raft, raft->durable.term, NULL);
        if (dv_raft_may_stand(raft))
            dv_raft_start_pre_vote(raft);
    }
}

static void on_current_term(struct dv_raft *raft, const struct dv_raft_message *message) {
    bool leading = raft->role == DV_RAFT_LEADER;
    switch (message->kind) {
    case DV_RAFT_VOTE:
        dv_raft_on_vote(raft, message);
        break;
    case DV_RAFT_VOTE_REPLY:
        if (raft->role == DV_RAFT_CANDIDATE && message->ok)
            dv_raft_on_granted(raft, &message->from);
        break;
    case DV_RAFT_APPEND:
        if (!leading)
            dv_raft_on_append(raft, message);
        break;
    case DV_RAFT_SNAPSHOT:
        if (!leading)
            dv_raft_on_snapshot(raft, message);
        break;
    case DV_RAFT_APPEND_REPLY:
        if (leading)
            dv_raft_on_append_reply(raft, message);
        break;
    case DV_RAFT_TIMEOUT_NOW:
        if (!leading && dv_raft_may_stand(raft))
            dv_raft_start_vote(raft, true);
        break;
    case DV_RAFT_PRE_VOTE:
    case DV_RAFT_PRE_VOTE_REPLY:
        break;
    }
}

void dv_raft_receive(struct dv_raft *raft, const struct dv_raft_message *message) {
    if (!dv_raft_id_equal(&message->to, &raft->options.id))
        return;
    uint64_t term = raft->durable.term, cluster = raft->durable.cluster;
    if (cluster && message->cluster && cluster != message->cluster)
        return;

    /* These two name a term that has not begun, so they move nobody to it. */
    if (message->kind == DV_RAFT_PRE_VOTE) {
        dv_raft_on_pre_vote(raft, message);
        return;
    }
    if (message->kind == DV_RAFT_PRE_VOTE_REPLY && message->ok) {
        if (raft->role == DV_RAFT_PRE_CANDIDATE && message->term == term + 1) {
            dv_raft_on_granted(raft, &message->from);
        }
        return;
    }

    if (message->term < term) {
        /* Tell a deposed leader so. The round is not echoed: by now it may lead again. */
        if (message->kind == DV_RAFT_APPEND || message->kind == DV_RAFT_SNAPSHOT) {
            dv_raft_send(raft, &message->from,
                         (struct dv_raft_message){.kind = DV_RAFT_APPEND_REPLY, .term = term});
        }
        return;
    }
    if (message->term > term) {
        if (message->kind == DV_RAFT_VOTE && !message->forced && dv_raft_trusts_leader(raft))
            return;
        dv_raft_follow(raft, message->term, NULL);
    }
    on_current_term(raft, message);
}

void dv_raft_send(struct dv_raft *raft, const struct dv_raft_id *to,
                  struct dv_raft_message message) {
    if (raft->outbox_count == raft->outbox_capacity) {
        raft->outbox_capacity = raft->outbox_capacity * 2 + 4;
        raft->outbox = dv_resize(raft->outbox, raft->outbox_capacity, sizeof *raft->outbox);
    }
    message.cluster = raft->durable.cluster;
    message.from = raft->options.id;
    message.to = *to;
    raft->outbox[raft->outbox_count++] = message;
}

static bool must_write(const struct dv_raft *raft) {
    return raft->durable_changed || raft->truncated || raft->last.index > raft->written;
}

bool dv_raft_next_message(struct dv_raft *raft, struct dv_raft_message *message) {
    /* Votes and acknowledgements are promises about the disk. */
    if (raft->outbox_count > 0 && !must_write(raft)) {
        *message = raft->outbox[raft->outbox_taken++];
        if (raft->outbox_taken == raft->outbox_count)
            raft->outbox_taken = raft->outbox_count = 0;
        return true;
    }
    /* A leader may send entries before it has written them (10.2.1), but not before its term. */
    return raft->role == DV_RAFT_LEADER && !raft->durable_changed &&
           dv_raft_next_replication(raft, message);
}

bool dv_raft_next_write(struct dv_raft *raft, struct dv_raft_write *write) {
    *write = (struct dv_raft_write){
        .durable = raft->durable_changed ? &raft->durable : NULL,
        .install = raft->install,
        .first = raft->written + 1,
        .entries = raft->unwritten,
        .count = raft->last.index - raft->written,
    };
    return must_write(raft);
}

void dv_raft_written(struct dv_raft *raft) {
    raft->durable_changed = raft->install = raft->truncated = false;
    raft->written = raft->last.index;
    if (raft->role == DV_RAFT_LEADER)
        dv_raft_advance_commit(raft);
}

bool dv_raft_retract(struct dv_raft *raft) {
    if (raft->role != DV_RAFT_LEADER || raft->durable.members.count > 1)
        return false;
    if (raft->durable_changed || raft->written < raft->term_start)
        return false;
    raft->last.index = raft->written;
    return true;
}

void dv_raft_compacted(struct dv_raft *raft, const struct dv_raft_durable *durable) {
    raft->durable.base = durable->base;
    raft->durable.snapshot = durable->snapshot;
    raft->durable.snapshot_members = durable->snapshot_members;
}

struct dv_raft_status dv_raft_status(const struct dv_raft *raft) {
    bool leading = raft->role == DV_RAFT_LEADER;
    size_t members = raft->durable.members.count;
    return (struct dv_raft_status){
        .role = raft->role,
        .term = raft->durable.term,
        .leader = raft->leader,
        .last_index = raft->last.index,
        .commit = raft->install ? 0 : dv_raft_min(raft->commit, raft->written),
        .term_start = leading ? raft->term_start : 0,
        .confirmed = leading ? dv_raft_confirmed_round(raft) : 0,
        .transferring = leading && raft->transfer_to.text[0] != '\0',
        .idle = leading ? members == 1 && dv_raft_is_self(raft, 0)
                        : members == 0 && raft->leader.text[0] == '\0',
    };
}

const struct dv_raft_durable *dv_raft_durable(const struct dv_raft *raft) {
    return &raft->durable;
}
