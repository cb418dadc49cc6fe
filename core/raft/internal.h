/* internal.h - the state that the files of core/raft share. */
#pragma once
#include "core/raft/raft.h"

/* Appends that may be unanswered at once, for each follower. */
enum { DV_RAFT_WINDOW = 16 };

enum dv_raft_flow {
    DV_RAFT_STREAMING,    /* sending entries without waiting for answers */
    DV_RAFT_PROBING,      /* looking for the last entry in common, one empty append at a time */
    DV_RAFT_SNAPSHOTTING, /* waiting for a snapshot to arrive */
};

/* What a candidate or a leader knows of another member. */
struct dv_raft_peer {
    bool granted;        /* its vote, or its pre-vote */
    bool active;         /* heard from since the last quorum check */
    bool due;            /* owed a message even if there is nothing new */
    bool wants_snapshot; /* its last refusal showed that it needs entries that are gone */
    enum dv_raft_flow flow;
    uint64_t match, next;
    uint64_t sent_commit, answered_round;
    uint64_t in_flight[DV_RAFT_WINDOW]; /* the last index of each unanswered append, oldest first */
    size_t in_flight_count;
};

struct dv_raft {
    struct dv_raft_options options;
    uint64_t random;

    struct dv_raft_durable durable;
    bool durable_changed, install, truncated; /* what the next write has to do */
    struct dv_raft_position last;
    uint64_t written; /* entries up to here are on disk; `unwritten` holds the rest */
    struct dv_raft_entry *unwritten;
    size_t unwritten_capacity;
    struct dv_buf members_data; /* of the last change that this server made itself */
    uint64_t commit;

    enum dv_raft_role role;
    struct dv_raft_id leader;
    unsigned elapsed,
        timeout; /* ticks since the leader was heard, or since it checked its quorum */
    struct dv_raft_peer peers[DV_RAFT_MAX_MEMBERS]; /* parallels durable.members */

    uint64_t term_start, round;
    unsigned heartbeat_elapsed, transfer_elapsed;
    struct dv_raft_id transfer_to;

    struct dv_raft_message *outbox; /* all but appends and snapshots, which are made on demand */
    size_t outbox_taken, outbox_count, outbox_capacity;
    struct dv_raft_entry *sending; /* options.message_entries of them */
};

/* raft.c */
void dv_raft_send(struct dv_raft *raft, const struct dv_raft_id *to,
                  struct dv_raft_message message);
bool dv_raft_is_self(const struct dv_raft *raft, size_t member);

/* log.c. Indexes must be in the log, or for a term at its base. False means a damaged log. */
bool dv_raft_log_read(const struct dv_raft *raft, uint64_t index, struct dv_raft_entry *entry);
bool dv_raft_log_term(const struct dv_raft *raft, uint64_t index, uint64_t *term);
/* The last entry with neither index nor term above `limit`'s. False if that is before the base. */
bool dv_raft_log_last_within(const struct dv_raft *raft, struct dv_raft_position limit,
                             struct dv_raft_position *found);
bool dv_raft_log_entry_valid(const struct dv_raft_entry *entry, uint64_t index);
void dv_raft_log_append(struct dv_raft *raft, struct dv_raft_entry entry);
void dv_raft_log_append_members(struct dv_raft *raft, const struct dv_raft_members *members);
void dv_raft_log_cut_after(struct dv_raft *raft, struct dv_raft_position keep);
void dv_raft_log_install(struct dv_raft *raft, struct dv_raft_position at,
                         const struct dv_raft_members *members);

/* election.c */
void dv_raft_follow(struct dv_raft *raft, uint64_t term, const struct dv_raft_id *leader);
bool dv_raft_may_stand(const struct dv_raft *raft);
void dv_raft_stand_if_alone(struct dv_raft *raft);
void dv_raft_start_pre_vote(struct dv_raft *raft);
void dv_raft_start_vote(struct dv_raft *raft, bool forced);
bool dv_raft_trusts_leader(const struct dv_raft *raft);
void dv_raft_on_pre_vote(struct dv_raft *raft, const struct dv_raft_message *request);
void dv_raft_on_vote(struct dv_raft *raft, const struct dv_raft_message *request);
void dv_raft_on_granted(struct dv_raft *raft, const struct dv_raft_id *voter);

/* follower.c */
void dv_raft_on_append(struct dv_raft *raft, const struct dv_raft_message *append);
void dv_raft_on_snapshot(struct dv_raft *raft, const struct dv_raft_message *snapshot);

/* leader.c */
void dv_raft_lead(struct dv_raft *raft);
void dv_raft_leader_tick(struct dv_raft *raft);
void dv_raft_advance_commit(struct dv_raft *raft);
void dv_raft_continue_transfer(struct dv_raft *raft);
uint64_t dv_raft_confirmed_round(const struct dv_raft *raft);

/* replication.c */
bool dv_raft_next_replication(struct dv_raft *raft, struct dv_raft_message *message);
void dv_raft_on_append_reply(struct dv_raft *raft, const struct dv_raft_message *reply);

static inline uint64_t dv_raft_min(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}
static inline uint64_t dv_raft_max(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}
