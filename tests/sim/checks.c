/* Raft's safety properties, and the write path's, checked after every step of every server. */
#include "core/base/memory.h"
#include "tests/sim/sim.h"

#include <inttypes.h>

/* Whatever is once true of a term (index 0) or of an entry stays so. */
void check_fact(struct sim *sim, uint64_t term, uint64_t index, uint64_t value,
                const char *broken) {
    uint64_t wanted[] = {term, index, value};
    struct dv_slice key = {(const char *)wanted, 2 * sizeof *wanted};
    const uint64_t *known = dv_map_get(&sim->facts, key);
    if (known && known[2] != value)
        sim_fail(sim, "%s: term %" PRIu64 ", index %" PRIu64, broken, term, index);
    if (!known) {
        char *fact = dv_copy(wanted, sizeof wanted);
        dv_map_put(&sim->facts, (struct dv_slice){fact, key.len}, fact);
        sim->totals.terms += index == 0;
    }
}

void check_message(struct sim *sim, struct server *from, const struct dv_raft_message *message) {
    bool votes = message->kind == DV_RAFT_VOTE_REPLY && message->ok;
    if (votes || message->kind == DV_RAFT_VOTE) {
        const struct dv_raft_id *choice = votes ? &message->to : &from->id;
        if (from->voted_in == message->term && !dv_raft_id_equal(&from->voted_for, choice))
            sim_fail(sim, "election safety: %s votes twice in a term", from->id.text);
        from->voted_in = message->term;
        from->voted_for = *choice;
    }
    if (message->kind == DV_RAFT_APPEND || message->kind == DV_RAFT_SNAPSHOT)
        check_fact(sim, message->term, 0, (uint64_t)server_number(&from->id), "election safety");
}

static void apply(struct sim *sim, struct server *server, uint64_t index) {
    const struct stored_entry *entry = &server->disk.entries[index];
    if (index <= sim->commit) {
        if (entry->state != sim->committed[index])
            sim_fail(sim, "state machine safety: %s differs at %" PRIu64, server->id.text, index);
        return;
    }
    if (entry->kind == DV_RAFT_DATA &&
        memcmp(entry->data, &sim->committed[index - 1], sizeof(uint64_t)) != 0)
        sim_fail(sim, "write path: entry %" PRIu64 " was computed from another state", index);
    if (index >= sim->committed_capacity) {
        sim->committed_capacity = index * 2;
        sim->committed = dv_resize(sim->committed, sim->committed_capacity, sizeof *sim->committed);
    }
    sim->committed[++sim->commit] = entry->state;
    sim->totals.changes += entry->kind == DV_RAFT_MEMBERS && index > 1;
}

static void check_batch(struct sim *sim, struct server *server, struct dv_raft_status status) {
    struct batch *batch = &server->batch;
    if (batch->stage != PROPOSED)
        return;
    if (status.role != DV_RAFT_LEADER || status.term != batch->term) {
        batch->stage = NO_BATCH;
    } else if (status.commit >= batch->first + batch->count - 1) {
        for (size_t i = 0; i < batch->count; i++) {
            struct dv_raft_entry entry = {
                batch->term,
                DV_RAFT_DATA,
                {(const char *)&batch->effects[i], sizeof *batch->effects}};
            if (sim->committed[batch->first + i] !=
                state_after(batch->effects[i].from_state, &entry))
                sim_fail(sim, "write path: %s acknowledges a write that was not committed",
                         server->id.text);
        }
        sim->totals.writes += batch->count;
        batch->stage = NO_BATCH;
    }
}

static void check_reads(struct sim *sim, struct server *server, struct dv_raft_status status) {
    for (size_t i = server->read_count; i-- > 0;) {
        const struct read *read = &server->reads[i];
        bool leading = status.role == DV_RAFT_LEADER && status.term == read->term;
        bool served = leading && status.confirmed >= read->round && server->applied >= read->index;
        if (served && read->index < read->must_see)
            sim_fail(sim, "linearizability: %s serves a stale read", server->id.text);
        sim->totals.reads += served;
        if (served || !leading)
            server->reads[i] = server->reads[--server->read_count];
    }
}

void check_server(struct sim *sim, struct server *server) {
    struct dv_raft_status status = dv_raft_status(server->raft);
    if (status.role == DV_RAFT_LEADER)
        check_fact(sim, status.term, 0, (uint64_t)server_number(&server->id), "election safety");
    if (server->applied < server->disk.durable.base.index)
        server->applied = server->disk.durable.base.index;
    while (server->applied < status.commit)
        apply(sim, server, ++server->applied);
    check_batch(sim, server, status);
    check_reads(sim, server, status);
}

/* Leader completeness, without waiting for the election that would break it: no server that lacks a
 * committed entry has a log that a majority would vote for. */
void check_electable(struct sim *sim) {
    for (int i = 0; i < sim->server_count; i++) {
        const struct disk *disk = &sim->servers[i].disk;
        const struct dv_raft_members *members = &disk->durable.members;
        if (disk->last.index >= sim->commit &&
            disk_state(disk, sim->commit) == sim->committed[sim->commit])
            continue;
        uint64_t votes[DV_RAFT_MAX_MEMBERS];
        for (size_t j = 0; j < members->count; j++) {
            struct dv_raft_position other =
                sim->servers[server_number(&members->list[j].id)].disk.last;
            votes[j] = disk->last.term > other.term ||
                       (disk->last.term == other.term && disk->last.index >= other.index);
        }
        if (dv_raft_members_agreed(members, votes))
            sim_fail(sim, "leader completeness: %s could be elected without entry %" PRIu64,
                     sim->servers[i].id.text, sim->commit);
    }
}
