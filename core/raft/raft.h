/* raft.h - Raft consensus as a pure state machine: no clock, socket, disk or thread.
 * Section numbers in this module refer to Ongaro's thesis, "Consensus: Bridging Theory and
 * Practice".
 *
 * The host repeats:
 *   1. any number of inputs (tick, receive, propose, ...);
 *   2. dv_raft_next_message until it is false, so that followers write while the leader does;
 *   3. dv_raft_next_write, made durable all or nothing, then dv_raft_written;
 *   4. dv_raft_next_message again, which now yields the answers that waited for the disk.
 * No input may come between dv_raft_next_write and its outcome. Entry data given to an input is
 * borrowed until then. If the write fails, and dv_raft_retract cannot undo it, the host frees this
 * instance and starts another from what is on disk: a failed write is handled as a crash. */
#pragma once
#include "core/base/slice.h"
#include "core/raft/members.h"

struct dv_raft;

struct dv_raft_position {
    uint64_t index, term;
};

/* These numbers are stored. */
enum dv_raft_entry_kind { DV_RAFT_NOOP = 0, DV_RAFT_MEMBERS = 1, DV_RAFT_DATA = 2 };

struct dv_raft_entry {
    uint64_t term;
    enum dv_raft_entry_kind kind;
    struct dv_slice data;
};

/* All that a server keeps on disk beside its entries and its snapshot's data. Zeroed: a new one. */
struct dv_raft_durable {
    uint64_t cluster; /* tells this history from any other; 0 until it has one */
    uint64_t term;
    struct dv_raft_id vote;
    struct dv_raft_members members;  /* the newest in the log, in force even if not committed */
    struct dv_raft_members previous; /* the committed ones to go back to, should those be cut off */
    struct dv_raft_position base;    /* the log starts after this; never past the snapshot */
    struct dv_raft_position snapshot;
    struct dv_raft_members snapshot_members;
};

struct dv_raft_options {
    struct dv_raft_id id;
    uint64_t seed;            /* for election timeouts; differs between servers */
    unsigned election_ticks;  /* a timeout is from one to two times this */
    unsigned heartbeat_ticks; /* well under election_ticks */
    size_t message_entries;   /* most entries in a message */
    size_t message_bytes;     /* a message takes no more entries once it holds this much */
    /* Read an entry that was written. Its data must last until the next input or write. A host that
     * returns false has a damaged log, and must stop. */
    bool (*read)(void *context, uint64_t index, struct dv_raft_entry *entry);
    void *context;
};

/* These numbers are sent. */
enum dv_raft_message_kind {
    DV_RAFT_PRE_VOTE = 0,
    DV_RAFT_PRE_VOTE_REPLY = 1,
    DV_RAFT_VOTE = 2,
    DV_RAFT_VOTE_REPLY = 3,
    DV_RAFT_APPEND = 4,
    DV_RAFT_APPEND_REPLY = 5,
    /* The hosts move the data. The receiver passes this on once it holds the whole snapshot, and
     * the sender calls dv_raft_snapshot_ended however the transfer ends. */
    DV_RAFT_SNAPSHOT = 6,
    DV_RAFT_TIMEOUT_NOW = 7,
};

/* Messages may be lost, repeated, delayed and reordered. */
struct dv_raft_message {
    enum dv_raft_message_kind kind;
    struct dv_raft_id from, to;
    uint64_t cluster, term;
    /* Votes: the end of the candidate's log. Append: the entry before these. Snapshot: its last
     * entry. Append reply: the index that now matches, or the one that was refused. */
    struct dv_raft_position at;
    struct dv_raft_position hint; /* refused append: the last entry that might match */
    uint64_t commit;
    uint64_t round; /* of dv_raft_read, echoed by the reply */
    bool ok;        /* replies */
    bool forced;    /* vote: the leader asked for this election */
    const struct dv_raft_entry *entries;
    size_t count;
    const struct dv_raft_members *members; /* snapshot */
};

struct dv_raft_write {
    const struct dv_raft_durable *durable; /* NULL if unchanged */
    bool install;   /* the snapshot that was received replaces the old one and the whole log */
    uint64_t first; /* entries from here on are removed, and these take their place */
    const struct dv_raft_entry *entries;
    size_t count;
};

enum dv_raft_role { DV_RAFT_FOLLOWER, DV_RAFT_PRE_CANDIDATE, DV_RAFT_CANDIDATE, DV_RAFT_LEADER };

struct dv_raft_status {
    enum dv_raft_role role;
    uint64_t term;
    struct dv_raft_id leader;
    uint64_t last_index;
    uint64_t commit;     /* committed and on this disk: safe to apply */
    uint64_t term_start; /* leader: the index of its no-op */
    uint64_t confirmed;  /* leader: reads with a round up to this may go ahead */
    bool transferring;   /* leader: refusing proposals while it hands over */
    bool idle;           /* ticks would change nothing */
};

/* Start from what is on disk. `applied` is any index known to be committed. A sole voter is leader
 * on return. */
struct dv_raft *dv_raft_new(const struct dv_raft_options *options,
                            const struct dv_raft_durable *durable, struct dv_raft_position last,
                            uint64_t applied);
void dv_raft_free(struct dv_raft *raft);

/* Found a cluster. Founders who are given different servers found different clusters, which ignore
 * each other. False if this server has taken part in one already. */
[[nodiscard]] bool dv_raft_bootstrap(struct dv_raft *raft, const struct dv_raft_members *members);

/* After a majority is lost for good: change what a stopped server keeps, so that `members` are the
 * cluster. Every survivor must be given the same servers, and those left out are ignored from then
 * on. The first election needs every vote, so that it goes to the most complete log. */
[[nodiscard]] bool dv_raft_recover(struct dv_raft_durable *durable,
                                   const struct dv_raft_members *members);

void dv_raft_tick(struct dv_raft *raft);

/* A hint that a server has stopped: if it led, an election need not wait for the timeout. With an
 * empty ID, that one is worth trying now if no leader is known. A wrong hint does no harm. */
void dv_raft_suspect(struct dv_raft *raft, const struct dv_raft_id *id);
void dv_raft_receive(struct dv_raft *raft, const struct dv_raft_message *message);

/* Append `count` entries, which were computed from the state at `first` - 1 by the leader of
 * `term`. False, appending nothing, unless that is still this server's place. They are committed
 * once the status shows their index committed while this server still leads in that term. */
[[nodiscard]] bool dv_raft_propose(struct dv_raft *raft, uint64_t term, uint64_t first,
                                   const struct dv_slice *data, size_t count);

/* ReadIndex (6.4). A read is linearizable if it begins after this call, once the status confirms
 * `round` in the same term and `index` is applied. False on any server but the leader. */
[[nodiscard]] bool dv_raft_read(struct dv_raft *raft, uint64_t *round, uint64_t *index);

/* Whether this is a leader that has committed an entry of its own, and the last change. */
bool dv_raft_is_settled(const struct dv_raft *raft);

/* Append a new list of members (4.1). False unless settled, and dv_raft_members_may_follow. */
[[nodiscard]] bool dv_raft_change_members(struct dv_raft *raft, const struct dv_raft_members *next);

/* Hand leadership to another voter (3.10), giving up after an election timeout. */
[[nodiscard]] bool dv_raft_transfer(struct dv_raft *raft, const struct dv_raft_id *to);

/* Between writes: the host has stored `durable`, a copy of this server's with a newer snapshot of
 * applied state and perhaps a later base. */
void dv_raft_compacted(struct dv_raft *raft, const struct dv_raft_durable *durable);
void dv_raft_snapshot_ended(struct dv_raft *raft, const struct dv_raft_id *to);

/* What the message or write points to lasts until the next call on `raft`. */
[[nodiscard]] bool dv_raft_next_message(struct dv_raft *raft, struct dv_raft_message *message);
[[nodiscard]] bool dv_raft_next_write(struct dv_raft *raft, struct dv_raft_write *write);
void dv_raft_written(struct dv_raft *raft);

/* After a write that left nothing on disk: forget its proposals and go on leading. Only possible
 * when there is no other member, who might have been sent them. */
[[nodiscard]] bool dv_raft_retract(struct dv_raft *raft);

struct dv_raft_status dv_raft_status(const struct dv_raft *raft);
const struct dv_raft_durable *dv_raft_durable(const struct dv_raft *raft);

/* On a leader: the last entry known to be on the disk of the member at that position. */
uint64_t dv_raft_match(const struct dv_raft *raft, size_t member);
