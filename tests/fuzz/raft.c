/* A host for one Raft server, "a", which has the peers "b" and "c" and keeps its log in memory. */
#include "core/base/memory.h"
#include "core/raft/wire.h"
#include "core/replica/link.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

enum { LOG_SIZE = 64, ELECTION_TICKS = 4 };

struct host {
    struct dv_raft *raft;
    struct dv_raft_entry log[LOG_SIZE]; /* by index, going round */
    uint64_t indexes[LOG_SIZE];
};

static bool read_entry(void *context, uint64_t index, struct dv_raft_entry *entry) {
    const struct host *host = context;
    *entry = host->log[index % LOG_SIZE];
    return host->indexes[index % LOG_SIZE] == index;
}

static void check_round_trip(const struct dv_raft_message *message) {
    struct dv_buf first = {0}, second = {0};
    dv_raft_encode(&first, message);
    struct dv_raft_message *again = dv_raft_decode(dv_buf_slice(&first));
    assert(again);
    dv_raft_encode(&second, again);
    assert(dv_slice_equal(dv_buf_slice(&first), dv_buf_slice(&second)));
    free(again);
    dv_buf_free(&first);
    dv_buf_free(&second);
}

static void send_all(struct host *host) {
    struct dv_buf out = {0};
    for (struct dv_raft_message message; dv_raft_next_message(host->raft, &message);)
        dv_raft_encode(&out, &message);
    dv_buf_free(&out);
}

static void flush(struct host *host) {
    struct dv_raft_write write;
    send_all(host);
    if (!dv_raft_next_write(host->raft, &write))
        return;
    for (size_t i = 0; i < write.count; i++) {
        struct dv_raft_entry entry = write.entries[i];
        size_t slot = (write.first + i) % LOG_SIZE;
        entry.data.data = dv_copy(entry.data.data, entry.data.len);
        free((void *)host->log[slot].data.data);
        host->log[slot] = entry;
        host->indexes[slot] = write.first + i;
    }
    dv_raft_written(host->raft);
    send_all(host);
}

static void win_election(struct host *host) {
    while (dv_raft_status(host->raft).role == DV_RAFT_FOLLOWER)
        dv_raft_tick(host->raft);
    struct dv_raft_message vote = {.kind = DV_RAFT_PRE_VOTE_REPLY,
                                   .from = {"b"},
                                   .to = {"a"},
                                   .term = dv_raft_status(host->raft).term + 1,
                                   .cluster = 1,
                                   .ok = true};
    flush(host);
    dv_raft_receive(host->raft, &vote);
    flush(host);
    vote.kind = DV_RAFT_VOTE_REPLY;
    dv_raft_receive(host->raft, &vote);
    flush(host);
    assert(dv_raft_status(host->raft).role == DV_RAFT_LEADER);
}

static void start(struct host *host) {
    struct dv_raft_options options = {.id = {"a"},
                                      .election_ticks = ELECTION_TICKS,
                                      .heartbeat_ticks = 1,
                                      .message_entries = 4,
                                      .message_bytes = 1024,
                                      .read = read_entry,
                                      .context = host};
    struct dv_raft_members members = {
        .index = 1,
        .count = 3,
        .list = {{{"a"}, "a", true}, {{"b"}, "b", true}, {{"c"}, "c", true}}};
    struct dv_raft_durable durable = {.cluster = 1, .term = 1};
    durable.base = durable.snapshot = (struct dv_raft_position){1, 1};
    durable.members = durable.previous = durable.snapshot_members = members;
    host->raft = dv_raft_new(&options, &durable, durable.base, 1);
}

int fuzz_raft(struct dv_slice bytes, bool leading) {
    struct host host = {0};
    start(&host);
    if (leading)
        win_election(&host);

    struct dv_link *link = dv_link_new(-1, NULL, bytes);
    enum dv_frame_kind kind;
    int count = 0;
    for (struct dv_slice body; dv_link_next(link, &kind, &body);) {
        struct dv_raft_message *message = dv_raft_decode(body);
        if (!message)
            continue;
        count++;
        check_round_trip(message);
        dv_raft_receive(host.raft, message);
        dv_raft_tick(host.raft);
        flush(&host);
        free(message);
    }
    dv_link_free(link);
    dv_raft_free(host.raft);
    for (size_t i = 0; i < LOG_SIZE; i++)
        free((void *)host.log[i].data.data);
    return count;
}
