/* What only a leader decides: proposals, commitment, reads, membership and handing over. */
#include <string.h>

#include "core/raft/internal.h"

static struct dv_raft_peer new_peer(uint64_t next) {
    return (struct dv_raft_peer){.flow = DV_RAFT_STREAMING, .next = next, .due = true};
}

void dv_raft_lead(struct dv_raft *raft) {
    raft->role = DV_RAFT_LEADER;
    raft->leader = raft->options.id;
    raft->elapsed = raft->heartbeat_elapsed = 0;
    raft->transfer_to = (struct dv_raft_id){0};
    raft->term_start = raft->last.index + 1;
    for (size_t i = 0; i < raft->durable.members.count; i++) {
        raft->peers[i] = new_peer(raft->term_start);
    }
    dv_raft_log_append(raft, (struct dv_raft_entry){raft->durable.term, DV_RAFT_NOOP, {0}});
    if (raft->durable.members.index == 0) /* imposed, so not yet in the log */
        dv_raft_log_append_members(raft, &raft->durable.members);
}

static void message_everyone(struct dv_raft *raft) {
    for (size_t i = 0; i < raft->durable.members.count; i++)
        raft->peers[i].due = true;
}

/* Check-quorum (6.2): a leader that cannot reach a majority lets its clients go elsewhere. */
static bool heard_from_majority(struct dv_raft *raft) {
    uint64_t active[DV_RAFT_MAX_MEMBERS];
    for (size_t i = 0; i < raft->durable.members.count; i++) {
        active[i] = raft->peers[i].active || dv_raft_is_self(raft, i);
        raft->peers[i].active = false;
    }
    return dv_raft_members_agreed(&raft->durable.members, active);
}

void dv_raft_leader_tick(struct dv_raft *raft) {
    if (++raft->elapsed >= raft->options.election_ticks) {
        raft->elapsed = 0;
        if (!heard_from_majority(raft)) {
            dv_raft_follow(raft, raft->durable.term, NULL);
            return;
        }
    }
    if (++raft->transfer_elapsed >= raft->options.election_ticks) {
        raft->transfer_to = (struct dv_raft_id){0};
    }
    if (++raft->heartbeat_elapsed >= raft->options.heartbeat_ticks) {
        raft->heartbeat_elapsed = 0;
        message_everyone(raft);
    }
}

static bool is_accepting(const struct dv_raft *raft) {
    return raft->role == DV_RAFT_LEADER && raft->transfer_to.text[0] == '\0';
}

bool dv_raft_propose(struct dv_raft *raft, uint64_t term, uint64_t first,
                     const struct dv_slice *data, size_t count) {
    if (!is_accepting(raft))
        return false;
    if (term != raft->durable.term || first != raft->last.index + 1)
        return false;
    for (size_t i = 0; i < count; i++) {
        dv_raft_log_append(raft, (struct dv_raft_entry){term, DV_RAFT_DATA, data[i]});
    }
    return true;
}

/* A leader that has removed itself names its successor, to spare the cluster a timeout. */
static void retire(struct dv_raft *raft) {
    const struct dv_raft_members *members = &raft->durable.members;
    for (size_t i = 0; i < members->count; i++) {
        if (members->list[i].voter && raft->peers[i].match >= raft->commit) {
            dv_raft_send(
                raft, &members->list[i].id,
                (struct dv_raft_message){.kind = DV_RAFT_TIMEOUT_NOW, .term = raft->durable.term});
            break;
        }
    }
    dv_raft_follow(raft, raft->durable.term, NULL);
}

void dv_raft_advance_commit(struct dv_raft *raft) {
    const struct dv_raft_members *members = &raft->durable.members;
    uint64_t match[DV_RAFT_MAX_MEMBERS];
    for (size_t i = 0; i < members->count; i++) {
        match[i] = dv_raft_is_self(raft, i) ? raft->written : raft->peers[i].match;
    }
    uint64_t agreed = dv_raft_members_agreed(members, match);
    /* Counting copies commits only entries of the leader's own term (3.6.2). */
    if (agreed < raft->term_start)
        return;
    raft->commit = dv_raft_max(raft->commit, agreed);
    if (raft->commit >= members->index && !dv_raft_members_votes(members, &raft->options.id)) {
        retire(raft);
    }
}

bool dv_raft_read(struct dv_raft *raft, uint64_t *round, uint64_t *index) {
    if (raft->role != DV_RAFT_LEADER)
        return false;
    *round = ++raft->round;
    *index = dv_raft_max(raft->commit, raft->term_start);
    message_everyone(raft);
    return true;
}

uint64_t dv_raft_confirmed_round(const struct dv_raft *raft) {
    uint64_t rounds[DV_RAFT_MAX_MEMBERS];
    for (size_t i = 0; i < raft->durable.members.count; i++) {
        rounds[i] = dv_raft_is_self(raft, i) ? raft->round : raft->peers[i].answered_round;
    }
    return dv_raft_members_agreed(&raft->durable.members, rounds);
}

bool dv_raft_is_settled(const struct dv_raft *raft) {
    /* Until its no-op commits, a change by an earlier leader may still be alive elsewhere. */
    uint64_t settled = dv_raft_min(raft->commit, raft->written);
    return is_accepting(raft) && settled >= raft->term_start &&
           settled >= raft->durable.members.index;
}

bool dv_raft_change_members(struct dv_raft *raft, const struct dv_raft_members *next) {
    const struct dv_raft_durable *durable = &raft->durable;
    if (!dv_raft_is_settled(raft) || !dv_raft_members_may_follow(&durable->members, next))
        return false;

    struct dv_raft_peer peers[DV_RAFT_MAX_MEMBERS];
    for (size_t i = 0; i < next->count; i++) {
        int at = dv_raft_members_find(&durable->members, &next->list[i].id);
        peers[i] = at >= 0 ? raft->peers[at] : new_peer(raft->last.index + 1);
        if (at < 0)
            peers[i].active = true; /* it has had no chance to answer before the next check */
    }
    memcpy(raft->peers, peers, next->count * sizeof *peers);
    dv_raft_log_append_members(raft, next);
    return true;
}

bool dv_raft_transfer(struct dv_raft *raft, const struct dv_raft_id *to) {
    if (!is_accepting(raft) || dv_raft_id_equal(to, &raft->options.id))
        return false;
    if (!dv_raft_members_votes(&raft->durable.members, to))
        return false;
    raft->transfer_to = *to;
    raft->transfer_elapsed = 0;
    dv_raft_continue_transfer(raft);
    return true;
}

void dv_raft_continue_transfer(struct dv_raft *raft) {
    int at = dv_raft_members_find(&raft->durable.members, &raft->transfer_to);
    if (at < 0 || raft->peers[at].match < raft->last.index)
        return;
    dv_raft_send(raft, &raft->transfer_to,
                 (struct dv_raft_message){.kind = DV_RAFT_TIMEOUT_NOW, .term = raft->durable.term});
}
