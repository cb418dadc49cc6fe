/* The host of one instance. It keeps to raft.h as core/replica does, and can fail at each point. */
#include "tests/sim/sim.h"

void server_start(struct sim *sim, struct server *server) {
    struct dv_raft_options options = {
        .id = server->id,
        .seed = sim_mix(sim->random, (uint64_t)sim_below(sim, 1000)),
        .election_ticks = ELECTION_TICKS,
        .heartbeat_ticks = 2,
        .message_entries = sim->message_entries,
        .message_bytes = 1000,
        .read = disk_read,
        .context = &server->disk,
    };
    if (sim_chance(sim, 500))
        server->applied = 0; /* the machine stopped, so the state is rebuilt */
    server->raft = dv_raft_new(&options, &server->disk.durable, server->disk.last, server->applied);
}

static void crash(struct sim *sim, struct server *server, const char *when) {
    sim_trace(sim, "%s crashes %s", server->id.text, when);
    dv_raft_free(server->raft);
    server->raft = NULL;
    server->read_count = 0;
    if (server->batch.stage == PROPOSED)
        server->batch.stage = NO_BATCH;
    server->down_until = sim->round + sim_below(sim, sim_chance(sim, 500) ? 2 : 8 * ELECTION_TICKS);
    sim->totals.crashes++;
}

static void send_all(struct sim *sim, struct server *server) {
    for (struct dv_raft_message message; dv_raft_next_message(server->raft, &message);) {
        check_message(sim, server, &message);
        network_send(sim, &message);
    }
}

static bool is_doomed(struct sim *sim, const struct server *server) {
    bool leading = dv_raft_status(server->raft).role == DV_RAFT_LEADER;
    return sim_chance(sim, leading ? sim->weather.crash_leader : sim->weather.crash);
}

void server_flush(struct sim *sim, struct server *server) {
    struct dv_raft_write write;
    send_all(sim, server);
    if (is_doomed(sim, server))
        return crash(sim, server, "before writing");
    if (dv_raft_next_write(server->raft, &write)) {
        if (sim->round >= server->full_until) {
            disk_write(sim, server, &write);
            if (is_doomed(sim, server))
                return crash(sim, server, "after writing");
            dv_raft_written(server->raft);
        } else if (dv_raft_retract(server->raft)) {
            server->batch.stage = NO_BATCH;
        } else {
            return crash(sim, server, "on a full disk");
        }
        send_all(sim, server);
    }
    check_server(sim, server);
}

static void compute_batch(struct sim *sim, struct server *server, struct dv_raft_status status) {
    struct batch *batch = &server->batch;
    *batch = (struct batch){.stage = COMPUTED,
                            .term = status.term,
                            .first = server->applied + 1,
                            .count = 1 + (size_t)sim_below(sim, MOST_BATCH)};
    uint64_t state = sim->committed[server->applied];
    for (size_t i = 0; i < batch->count; i++) {
        batch->effects[i] = (struct effect){state, sim_mix(sim->random, i)};
        state = state_after(state, &(struct dv_raft_entry){
                                       status.term,
                                       DV_RAFT_DATA,
                                       {(const char *)&batch->effects[i], sizeof *batch->effects}});
    }
}

static void propose_batch(struct server *server) {
    struct batch *batch = &server->batch;
    struct dv_slice data[MOST_BATCH];
    for (size_t i = 0; i < batch->count; i++)
        data[i] = (struct dv_slice){(const char *)&batch->effects[i], sizeof *batch->effects};
    bool taken = dv_raft_propose(server->raft, batch->term, batch->first, data, batch->count);
    batch->stage = taken ? PROPOSED : NO_BATCH;
}

/* Adds, removes, promotes or demotes any server: the leader too. */
static void change_members(struct sim *sim, struct server *server) {
    struct dv_raft_members next = dv_raft_durable(server->raft)->members;
    const struct dv_raft_id *id = &sim->servers[sim_below(sim, sim->server_count)].id;
    int at = dv_raft_members_find(&next, id);
    if (at < 0)
        next.list[next.count++] = (struct dv_raft_member){.id = *id, .voter = sim_chance(sim, 700)};
    else if (next.list[at].voter && sim_chance(sim, 400))
        return; /* or clusters would mostly be tiny */
    else if (sim_chance(sim, 500))
        next.list[at].voter = !next.list[at].voter;
    else
        next.list[at] = next.list[--next.count];
    if (dv_raft_change_members(server->raft, &next))
        sim_trace(sim, "%s changes the place of %s", server->id.text, id->text);
}

/* Handlers take time, in which leadership can be lost and even regained. */
static void act_as_clients(struct sim *sim, struct server *server) {
    const struct weather *weather = &sim->weather;
    struct dv_raft_status status = dv_raft_status(server->raft);
    if (server->batch.stage == NO_BATCH && status.role == DV_RAFT_LEADER &&
        server->applied == status.last_index && sim_chance(sim, weather->write))
        compute_batch(sim, server, status);
    if (server->batch.stage == COMPUTED &&
        sim_chance(sim, status.role == DV_RAFT_LEADER ? 600 : 30))
        propose_batch(server);
    struct read read = {.term = status.term, .must_see = sim->commit};
    if (server->read_count < MOST_READS && sim_chance(sim, weather->read) &&
        dv_raft_read(server->raft, &read.round, &read.index))
        server->reads[server->read_count++] = read;
    if (status.role == DV_RAFT_LEADER && sim_chance(sim, weather->change))
        change_members(sim, server);
    const struct dv_raft_id *other = &sim->servers[sim_below(sim, sim->server_count)].id;
    if (sim_chance(sim, weather->transfer) && dv_raft_transfer(server->raft, other))
        sim_trace(sim, "%s hands over to %s", server->id.text, other->text);
    if (sim_chance(sim, weather->suspect))
        dv_raft_suspect(server->raft, &status.leader);
}

static void deliver(struct sim *sim, struct server *server, const struct packet *packets) {
    for (const struct packet *packet = packets; packet; packet = packet->next) {
        struct dv_raft *sender = sim->servers[packet->from].raft;
        if (server->raft && !packet->lost)
            dv_raft_receive(server->raft, packet->message);
        if (sender && packet->message->kind == DV_RAFT_SNAPSHOT)
            dv_raft_snapshot_ended(sender, &server->id);
    }
}

void server_run(struct sim *sim, struct server *server) {
    if (sim_chance(sim, sim->weather.pause))
        server->paused_until = sim->round + sim_below(sim, 6 * ELECTION_TICKS);
    if (sim_chance(sim, sim->weather.fill))
        server->full_until = sim->round + sim_below(sim, 6 * ELECTION_TICKS);
    if (sim->round < server->paused_until)
        return;
    if (!server->raft && sim->round >= server->down_until)
        server_start(sim, server);
    if (server->raft)
        act_as_clients(sim, server);
    struct packet *packets = network_take(sim, server_number(&server->id));
    deliver(sim, server, packets);
    if (server->raft && sim_chance(sim, 900)) /* clocks drift */
        dv_raft_tick(server->raft);
    if (server->raft)
        server_flush(sim, server);
    network_free(packets);
    if (server->raft && sim_chance(sim, sim->weather.compact))
        disk_compact(sim, server);
    check_electable(sim);
}
