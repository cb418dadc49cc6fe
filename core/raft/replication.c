/* Bringing each follower's log level with the leader's. Messages are made when the host asks for
 * them, so all that was proposed since it last asked travels together. A heartbeat is an empty
 * append after the last entry sent: if anything was lost, its refusal restarts the flow. */
#include <string.h>

#include "core/raft/internal.h"

static void set_flow(struct dv_raft_peer *peer, enum dv_raft_flow flow, uint64_t next) {
    peer->flow = flow;
    peer->next = next;
    peer->in_flight_count = 0;
}

static bool attach_entries(struct dv_raft *raft, struct dv_raft_peer *peer,
                           struct dv_raft_message *append) {
    size_t bytes = 0;
    append->entries = raft->sending;
    while (peer->next <= raft->last.index && append->count < raft->options.message_entries &&
           bytes < raft->options.message_bytes) {
        struct dv_raft_entry *entry = &raft->sending[append->count++];
        if (!dv_raft_log_read(raft, peer->next++, entry))
            return false;
        bytes += entry->data.len;
    }
    peer->in_flight[peer->in_flight_count++] = peer->next - 1;
    return true;
}

static bool next_for(struct dv_raft *raft, struct dv_raft_peer *peer,
                     struct dv_raft_message *message) {
    const struct dv_raft_durable *durable = &raft->durable;
    bool streaming = peer->flow == DV_RAFT_STREAMING;
    bool has_entries =
        streaming && peer->next <= raft->last.index && peer->in_flight_count < DV_RAFT_WINDOW;
    bool has_commit = streaming && peer->sent_commit < dv_raft_min(raft->commit, peer->next - 1);
    if (!peer->due && !has_entries && !has_commit)
        return false;
    peer->due = false;

    *message = (struct dv_raft_message){.kind = DV_RAFT_APPEND,
                                        .term = durable->term,
                                        .commit = raft->commit,
                                        .round = raft->round};
    if (peer->next <= durable->base.index) {
        /* A snapshot is costly, so it goes only to a follower that has just refused an append. */
        if (peer->flow == DV_RAFT_PROBING && peer->wants_snapshot) {
            peer->flow = DV_RAFT_SNAPSHOTTING;
            message->kind = DV_RAFT_SNAPSHOT;
            message->at = durable->snapshot;
            message->members = &durable->snapshot_members;
            peer->wants_snapshot = false;
            return true;
        }
        if (peer->flow != DV_RAFT_SNAPSHOTTING)
            set_flow(peer, DV_RAFT_PROBING, durable->base.index + 1);
        message->at = durable->base;
        return true;
    }

    message->at.index = peer->next - 1;
    if (!dv_raft_log_term(raft, message->at.index, &message->at.term))
        return false;
    if (has_entries && !attach_entries(raft, peer, message))
        return false;
    peer->sent_commit = dv_raft_min(raft->commit, peer->next - 1);
    return true;
}

bool dv_raft_next_replication(struct dv_raft *raft, struct dv_raft_message *message) {
    for (size_t i = 0; i < raft->durable.members.count; i++) {
        if (dv_raft_is_self(raft, i) || !next_for(raft, &raft->peers[i], message))
            continue;
        message->cluster = raft->durable.cluster;
        message->from = raft->options.id;
        message->to = raft->durable.members.list[i].id;
        return true;
    }
    return false;
}

static void on_refused(struct dv_raft *raft, struct dv_raft_peer *peer,
                       const struct dv_raft_message *reply) {
    bool is_stale = reply->at.index <= peer->match || peer->flow == DV_RAFT_SNAPSHOTTING ||
                    (peer->flow == DV_RAFT_PROBING && reply->at.index != peer->next - 1);
    if (is_stale)
        return;
    struct dv_raft_position common;
    uint64_t next = dv_raft_log_last_within(raft, reply->hint, &common) ? common.index + 1 : 0;
    set_flow(peer, DV_RAFT_PROBING, dv_raft_max(next, peer->match + 1));
    peer->wants_snapshot = peer->next <= raft->durable.base.index;
    peer->due = true;
}

static void on_accepted(struct dv_raft *raft, struct dv_raft_peer *peer, uint64_t index) {
    peer->match = dv_raft_max(peer->match, index);
    if (peer->flow == DV_RAFT_STREAMING) {
        size_t answered = 0;
        while (answered < peer->in_flight_count && peer->in_flight[answered] <= index)
            answered++;
        peer->in_flight_count -= answered;
        memmove(peer->in_flight, peer->in_flight + answered, peer->in_flight_count * sizeof index);
        peer->next = dv_raft_max(peer->next, index + 1);
    } else if (index + 1 >= peer->next && index >= raft->durable.base.index) {
        set_flow(peer, DV_RAFT_STREAMING, peer->match + 1);
        peer->wants_snapshot = false;
    }
}

void dv_raft_on_append_reply(struct dv_raft *raft, const struct dv_raft_message *reply) {
    int at = dv_raft_members_find(&raft->durable.members, &reply->from);
    if (at < 0 || reply->at.index > raft->last.index || reply->round > raft->round)
        return;
    struct dv_raft_peer *peer = &raft->peers[at];
    peer->active = true;
    peer->answered_round = dv_raft_max(peer->answered_round, reply->round);
    if (!reply->ok) {
        on_refused(raft, peer, reply);
        return;
    }
    on_accepted(raft, peer, reply->at.index);
    if (dv_raft_id_equal(&reply->from, &raft->transfer_to))
        dv_raft_continue_transfer(raft);
    dv_raft_advance_commit(raft);
}

void dv_raft_snapshot_ended(struct dv_raft *raft, const struct dv_raft_id *to) {
    int at = dv_raft_members_find(&raft->durable.members, to);
    if (raft->role != DV_RAFT_LEADER || at < 0)
        return;
    /* The next heartbeat finds out whether it was installed. */
    struct dv_raft_peer *peer = &raft->peers[at];
    if (peer->flow == DV_RAFT_SNAPSHOTTING)
        peer->flow = DV_RAFT_PROBING;
}

uint64_t dv_raft_match(const struct dv_raft *raft, size_t member) {
    if (dv_raft_is_self(raft, member))
        return raft->written;
    return raft->role == DV_RAFT_LEADER ? raft->peers[member].match : 0;
}
