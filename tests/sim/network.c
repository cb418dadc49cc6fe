/* A network that drops, delays, repeats and reorders, and may be cut in one direction only. */
#include "core/base/memory.h"
#include "core/raft/wire.h"
#include "tests/sim/sim.h"

#include <inttypes.h>

static void post(struct sim *sim, const struct dv_raft_message *message, struct dv_slice bytes) {
    struct packet *packet = dv_alloc(1, sizeof *packet);
    bool late = sim_chance(sim, sim->weather.delay);
    *packet = (struct packet){
        .next = sim->packets,
        .due = sim->round + (late ? sim_below(sim, sim->weather.most_delay) : 0),
        .from = server_number(&message->from),
        .to = server_number(&message->to),
        .message = dv_raft_decode(bytes),
    };
    packet->lost = sim->cut[packet->from][packet->to] || sim_chance(sim, sim->weather.drop);
    if (!packet->message)
        sim_fail(sim, "a message cannot be decoded");
    sim->packets = packet;
}

void network_send(struct sim *sim, const struct dv_raft_message *message) {
    static const char *const kinds[] = {"pre-vote", "pre-vote reply", "vote",     "vote reply",
                                        "append",   "append reply",   "snapshot", "timeout now"};
    struct dv_buf bytes = {0};
    dv_raft_encode(&bytes, message);
    do {
        post(sim, message, dv_buf_slice(&bytes));
        sim_trace(sim,
                  "%s > %s: %s, term %" PRIu64 ", at %" PRIu64 "/%" PRIu64 " +%zu, commit %" PRIu64
                  "%s%s, due %d",
                  message->from.text, message->to.text, kinds[message->kind], message->term,
                  message->at.index, message->at.term, message->count, message->commit,
                  message->ok ? ", ok" : "", sim->packets->lost ? ", lost" : "", sim->packets->due);
    } while (sim_chance(sim, sim->weather.repeat));
    dv_buf_free(&bytes);
}

struct packet *network_take(struct sim *sim, int to) {
    struct packet *taken = NULL;
    for (struct packet **link = &sim->packets, *packet; (packet = *link);) {
        if (packet->to == to && packet->due <= sim->round) {
            *link = packet->next;
            packet->next = taken;
            taken = packet;
        } else {
            link = &packet->next;
        }
    }
    return taken;
}

void network_free(struct packet *packets) {
    for (struct packet *packet = packets, *next; packet; packet = next) {
        next = packet->next;
        free(packet->message);
        free(packet);
    }
}

void network_partition(struct sim *sim) {
    enum { HEALED, HALVES, ONE_WAY_HALVES, SCATTERED, SHAPES };
    int shape = sim_below(sim, SHAPES), side = sim_below(sim, 1 << MOST_SERVERS);
    sim_trace(sim, "partition of shape %d, side %#x", shape, side);
    for (int from = 0; from < sim->server_count; from++) {
        for (int to = 0; to < sim->server_count; to++) {
            bool apart = (side >> from & 1) != (side >> to & 1);
            sim->cut[from][to] = (shape == HALVES && apart) ||
                                 (shape == ONE_WAY_HALVES && apart && side >> from & 1) ||
                                 (shape == SCATTERED && sim_chance(sim, 350));
        }
    }
}
