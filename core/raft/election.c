/* Elections (3.4), with a pre-vote (9.6) so that a server that was cut off disturbs nobody. */
#include "core/raft/internal.h"

static void restart_timer(struct dv_raft *raft) {
    raft->random = raft->random * 6364136223846793005U + 1442695040888963407U;
    unsigned ticks = raft->options.election_ticks;
    raft->timeout = ticks + (unsigned)((raft->random >> 33) % ticks);
    raft->elapsed = 0;
}

void dv_raft_follow(struct dv_raft *raft, uint64_t term, const struct dv_raft_id *leader) {
    if (term > raft->durable.term) {
        raft->durable.term = term;
        raft->durable.vote = (struct dv_raft_id){0};
        raft->durable_changed = true;
    }
    raft->role = DV_RAFT_FOLLOWER;
    raft->leader = leader ? *leader : (struct dv_raft_id){0};
    restart_timer(raft);
}

/* The followers stand in turn, since they all get the hint at once and would split the vote. */
void dv_raft_suspect(struct dv_raft *raft, const struct dv_raft_id *id) {
    if (raft->role == DV_RAFT_LEADER || raft->role == DV_RAFT_CANDIDATE ||
        !dv_raft_id_equal(id, &raft->leader))
        return;
    const struct dv_raft_members *members = &raft->durable.members;
    dv_raft_follow(raft, raft->durable.term, NULL);
    raft->timeout = 1;
    for (size_t i = 0; i < members->count && !dv_raft_is_self(raft, i); i++) {
        if (members->list[i].voter && !dv_raft_id_equal(&members->list[i].id, id))
            raft->timeout += raft->options.heartbeat_ticks;
    }
}

bool dv_raft_may_stand(const struct dv_raft *raft) {
    const struct dv_raft_durable *durable = &raft->durable;
    if (dv_raft_members_votes(&durable->members, &raft->options.id))
        return true;
    /* A server whose removal is not committed may be the only one that can commit it (4.2.2). */
    return durable->members.index > raft->commit &&
           dv_raft_members_votes(&durable->previous, &raft->options.id);
}

void dv_raft_stand_if_alone(struct dv_raft *raft) {
    const struct dv_raft_members *members = &raft->durable.members;
    if (dv_raft_members_voters(members) == 1 && dv_raft_members_votes(members, &raft->options.id)) {
        dv_raft_start_vote(raft, false);
    }
}

/* Ask every other voter. True if this server's own vote is a majority. */
static bool canvass(struct dv_raft *raft, struct dv_raft_message request) {
    const struct dv_raft_members *members = &raft->durable.members;
    bool asked = false;
    request.at = raft->last;
    for (size_t i = 0; i < members->count; i++) {
        raft->peers[i].granted = dv_raft_is_self(raft, i);
        if (raft->peers[i].granted || !members->list[i].voter)
            continue;
        dv_raft_send(raft, &members->list[i].id, request);
        asked = true;
    }
    return !asked;
}

void dv_raft_start_pre_vote(struct dv_raft *raft) {
    raft->role = DV_RAFT_PRE_CANDIDATE;
    struct dv_raft_message request = {.kind = DV_RAFT_PRE_VOTE, .term = raft->durable.term + 1};
    if (canvass(raft, request))
        dv_raft_start_vote(raft, false);
}

void dv_raft_start_vote(struct dv_raft *raft, bool forced) {
    dv_raft_follow(raft, raft->durable.term + 1, NULL);
    raft->role = DV_RAFT_CANDIDATE;
    raft->durable.vote = raft->options.id;
    struct dv_raft_message request = {
        .kind = DV_RAFT_VOTE, .term = raft->durable.term, .forced = forced};
    if (canvass(raft, request))
        dv_raft_lead(raft);
}

void dv_raft_on_granted(struct dv_raft *raft, const struct dv_raft_id *voter) {
    const struct dv_raft_members *members = &raft->durable.members;
    int at = dv_raft_members_find(members, voter);
    if (at < 0)
        return;
    raft->peers[at].granted = true;

    uint64_t granted[DV_RAFT_MAX_MEMBERS];
    bool unanimous = true;
    for (size_t i = 0; i < members->count; i++) {
        granted[i] = raft->peers[i].granted;
        unanimous &= granted[i] || !members->list[i].voter;
    }
    if (members->index == 0 ? !unanimous : !dv_raft_members_agreed(members, granted))
        return;
    if (raft->role == DV_RAFT_PRE_CANDIDATE) {
        dv_raft_start_vote(raft, false);
    } else {
        dv_raft_lead(raft);
    }
}

/* While a leader is being heard, nobody else is helped to an election (4.2.3). */
bool dv_raft_trusts_leader(const struct dv_raft *raft) {
    return raft->leader.text[0] != '\0' && raft->elapsed < raft->options.election_ticks;
}

static bool is_up_to_date(const struct dv_raft *raft, struct dv_raft_position last) {
    if (last.term != raft->last.term)
        return last.term > raft->last.term;
    return last.index >= raft->last.index;
}

void dv_raft_on_pre_vote(struct dv_raft *raft, const struct dv_raft_message *request) {
    bool ok = request->term > raft->durable.term && !dv_raft_trusts_leader(raft) &&
              is_up_to_date(raft, request->at);
    dv_raft_send(raft, &request->from,
                 (struct dv_raft_message){.kind = DV_RAFT_PRE_VOTE_REPLY,
                                          .term = ok ? request->term : raft->durable.term,
                                          .ok = ok});
}

void dv_raft_on_vote(struct dv_raft *raft, const struct dv_raft_message *request) {
    struct dv_raft_id *vote = &raft->durable.vote;
    bool unspent = vote->text[0] == '\0' || dv_raft_id_equal(vote, &request->from);
    bool ok = unspent && is_up_to_date(raft, request->at);
    if (ok) {
        *vote = request->from;
        raft->durable_changed = true;
        restart_timer(raft);
    }
    dv_raft_send(
        raft, &request->from,
        (struct dv_raft_message){.kind = DV_RAFT_VOTE_REPLY, .term = raft->durable.term, .ok = ok});
}
