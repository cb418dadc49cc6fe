/* sim.h - a cluster of core/raft instances in one thread, with every choice drawn from a seed.
 * Time passes in rounds: in each, every server takes its inputs, and then sends and writes. */
#pragma once
#include "core/base/map.h"
#include "core/raft/raft.h"

enum { MOST_SERVERS = 7, MOST_READS = 8, MOST_BATCH = 4, ELECTION_TICKS = 6 };

struct stored_entry {
    uint64_t term;
    enum dv_raft_entry_kind kind;
    char *data;
    size_t len;
    uint64_t state; /* a hash of the log up to and including it */
};

/* What survives a crash. */
struct disk {
    struct dv_raft_durable durable;
    struct stored_entry *entries; /* by index; those up to the base are gone */
    size_t capacity;
    struct dv_raft_position last;
    uint64_t base_state;
};

struct read {
    uint64_t term, round, index;
    uint64_t must_see; /* what was committed anywhere when it began */
};

/* As the write path makes one: each entry says which state it was computed from. */
struct batch {
    enum { NO_BATCH, COMPUTED, PROPOSED } stage;
    uint64_t term, first;
    size_t count;
    struct effect {
        uint64_t from_state, unique;
    } effects[MOST_BATCH];
};

struct server {
    struct dv_raft_id id;
    struct dv_raft *raft; /* NULL while it is down */
    struct disk disk;
    int paused_until, full_until, down_until;
    uint64_t applied;
    struct batch batch;
    struct read reads[MOST_READS];
    size_t read_count;
    struct dv_raft_id voted_for; /* as seen on the wire */
    uint64_t voted_in;
};

struct packet {
    struct packet *next;
    int due, from, to;
    bool lost;
    struct dv_raft_message *message;
};

/* Chances are in thousandths, for each round or each message. A seed draws its own, and leaves some
 * at 0, since a bug often hides behind the noise of other faults. */
struct weather {
    int drop, repeat, delay, most_delay;
    int crash, crash_leader, partition, pause, fill, suspect;
    int write, read, change, transfer, compact;
};

struct sim {
    uint64_t seed, random;
    bool verbose;
    int round, server_count;
    size_t message_entries;
    struct weather weather;
    struct server servers[MOST_SERVERS];
    bool cut[MOST_SERVERS][MOST_SERVERS]; /* from, to */
    struct packet *packets;

    /* What no server can see */
    struct dv_map facts; /* the leader of each term, the state after each entry of each term */
    uint64_t *committed; /* the state after each index */
    uint64_t commit;
    size_t committed_capacity;
    struct totals {
        uint64_t terms, writes, reads, changes, snapshots, crashes;
    } totals;
};

/* main.c */
[[gnu::noreturn, gnu::format(printf, 2, 3)]] void sim_fail(const struct sim *sim,
                                                           const char *format, ...);
[[gnu::format(printf, 2, 3)]] void sim_trace(const struct sim *sim, const char *format, ...);
int sim_below(struct sim *sim, int limit);
bool sim_chance(struct sim *sim, int thousandths);
uint64_t sim_mix(uint64_t a, uint64_t b);

/* network.c */
void network_send(struct sim *sim, const struct dv_raft_message *message);
/* Takes the packets that are due at a server. */
struct packet *network_take(struct sim *sim, int to);
void network_free(struct packet *packets);
void network_partition(struct sim *sim);

/* disk.c */
uint64_t state_after(uint64_t state, const struct dv_raft_entry *entry);
uint64_t disk_state(const struct disk *disk, uint64_t index);
bool disk_read(void *disk, uint64_t index, struct dv_raft_entry *entry);
void disk_write(struct sim *sim, struct server *server, const struct dv_raft_write *write);
void disk_compact(struct sim *sim, struct server *server);
void disk_free(struct disk *disk);

/* server.c */
void server_start(struct sim *sim, struct server *server);
void server_run(struct sim *sim, struct server *server);
void server_flush(struct sim *sim, struct server *server);

/* checks.c */
void check_fact(struct sim *sim, uint64_t term, uint64_t index, uint64_t value, const char *broken);
void check_message(struct sim *sim, struct server *from, const struct dv_raft_message *message);
void check_server(struct sim *sim, struct server *server);
void check_electable(struct sim *sim);

static inline int server_number(const struct dv_raft_id *id) {
    return id->text[0] - 'a';
}
