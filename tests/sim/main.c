/* Usage: raft_sim SEED          replays one seed, and prints all that happens
 *        raft_sim FIRST COUNT   runs many, and stops at the first that fails */
#include "core/base/memory.h"
#include "tests/sim/sim.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { STORM_ROUNDS = 1000, CALM_ROUNDS = 100 * ELECTION_TICKS };

uint64_t sim_mix(uint64_t a, uint64_t b) {
    uint64_t x = a + (b + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

int sim_below(struct sim *sim, int limit) {
    sim->random = sim_mix(sim->random, 0);
    return (int)((sim->random >> 32) * (uint64_t)limit >> 32);
}

bool sim_chance(struct sim *sim, int thousandths) {
    return thousandths > 0 && sim_below(sim, 1000) < thousandths;
}

void sim_fail(const struct sim *sim, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("seed %" PRIu64 " fails in round %d: ", sim->seed, sim->round);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
    _exit(1);
}

void sim_trace(const struct sim *sim, const char *format, ...) {
    if (!sim->verbose)
        return;
    va_list arguments;
    va_start(arguments, format);
    printf("%4d ", sim->round);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

static int perhaps(struct sim *sim, int most) {
    return sim_chance(sim, 400) ? 0 : sim_below(sim, most);
}

/* One statement for each draw: the order in which an initializer is evaluated is the compiler's. */
static void draw_weather(struct sim *sim) {
    struct weather *weather = &sim->weather;
    weather->drop = perhaps(sim, 300);
    weather->repeat = perhaps(sim, 200);
    weather->delay = perhaps(sim, 600);
    weather->most_delay = sim_chance(sim, 500) ? 4 : 8 * ELECTION_TICKS;
    weather->crash = perhaps(sim, 20);
    weather->crash_leader = perhaps(sim, 150);
    weather->partition = perhaps(sim, 100);
    weather->pause = perhaps(sim, 10);
    weather->fill = perhaps(sim, 5);
    weather->suspect = perhaps(sim, 100);
    weather->write = 100 + sim_below(sim, 900);
    weather->read = perhaps(sim, 600);
    weather->change = perhaps(sim, 500);
    weather->transfer = perhaps(sim, 100);
    weather->compact = perhaps(sim, 100);
}

/* Some of the servers found the cluster; the others start empty, and wait to be added. */
static void found(struct sim *sim) {
    sim->server_count = 3 + sim_below(sim, MOST_SERVERS - 2);
    sim->message_entries = sim_chance(sim, 500) ? 1 : 1 + (size_t)sim_below(sim, 16);
    sim->committed = dv_alloc(1, sizeof *sim->committed);
    int founder_count =
        sim_chance(sim, 700) ? sim->server_count : 1 + sim_below(sim, sim->server_count);
    struct dv_raft_members founders = {.count = (size_t)founder_count};
    for (int i = 0; i < sim->server_count; i++) {
        sim->servers[i].id.text[0] = (char)('a' + i);
        founders.list[i] = (struct dv_raft_member){.id = sim->servers[i].id, .voter = true};
    }
    for (int i = 0; i < sim->server_count; i++) {
        server_start(sim, &sim->servers[i]);
        if (i < founder_count && !dv_raft_bootstrap(sim->servers[i].raft, &founders))
            sim_fail(sim, "a new server refuses to found the cluster");
        server_flush(sim, &sim->servers[i]);
    }
}

static void run_round(struct sim *sim) {
    sim->round++;
    if (sim_chance(sim, sim->weather.partition))
        network_partition(sim);
    int first = sim_below(sim, sim->server_count);
    for (int i = 0; i < sim->server_count; i++)
        server_run(sim, &sim->servers[(first + i) % sim->server_count]);
}

/* Whether every member of some leader's cluster has applied entry `index`. */
static bool has_converged(const struct sim *sim, uint64_t index) {
    for (int i = 0; i < sim->server_count; i++) {
        const struct server *server = &sim->servers[i];
        const struct dv_raft_members *members = &server->disk.durable.members;
        bool all = server->raft && dv_raft_status(server->raft).role == DV_RAFT_LEADER;
        for (size_t j = 0; all && j < members->count; j++)
            all = sim->servers[server_number(&members->list[j].id)].applied >= index;
        if (all)
            return true;
    }
    return false;
}

static void run_seed(struct sim *sim) {
    found(sim);
    while (sim->round < STORM_ROUNDS) {
        if (sim->round % (STORM_ROUNDS / 2) == 0)
            draw_weather(sim);
        run_round(sim);
    }
    sim_trace(sim, "all is healed");
    sim->weather = (struct weather){.write = 200, .read = 200};
    memset(sim->cut, 0, sizeof sim->cut);
    for (uint64_t goal = sim->commit + 20; !has_converged(sim, goal); run_round(sim)) {
        if (sim->round > STORM_ROUNDS + CALM_ROUNDS)
            sim_fail(sim, "liveness: the healed cluster does not converge");
    }
}

static void free_sim(struct sim *sim) {
    for (int i = 0; i < sim->server_count; i++) {
        dv_raft_free(sim->servers[i].raft);
        disk_free(&sim->servers[i].disk);
    }
    network_free(sim->packets);
    dv_map_free(&sim->facts, free);
    free(sim->committed);
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("usage: raft_sim SEED | raft_sim FIRST COUNT\n", stderr);
        return 2;
    }
    static struct sim sim;
    uint64_t first = strtoull(argv[1], NULL, 10),
             count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    for (uint64_t seed = first; seed < first + count; seed++) {
        sim =
            (struct sim){.seed = seed, .random = seed, .verbose = argc == 2, .totals = sim.totals};
        run_seed(&sim);
        free_sim(&sim);
    }
    printf("%" PRIu64 " seeds: %" PRIu64 " leaders, %" PRIu64 " writes, %" PRIu64 " reads, %" PRIu64
           " changes of members, %" PRIu64 " snapshots installed, %" PRIu64 " crashes\n",
           count, sim.totals.terms, sim.totals.writes, sim.totals.reads, sim.totals.changes,
           sim.totals.snapshots, sim.totals.crashes);
    return 0;
}
