/* A server's log and snapshot. The state is only a hash, so a snapshot needs no data. */
#include "core/base/memory.h"
#include "tests/sim/sim.h"

#include <inttypes.h>

uint64_t state_after(uint64_t state, const struct dv_raft_entry *entry) {
    state = sim_mix(sim_mix(state, entry->term), entry->kind);
    for (size_t i = 0; i < entry->data.len; i++)
        state = state * 131 + (uint8_t)entry->data.data[i];
    return state;
}

uint64_t disk_state(const struct disk *disk, uint64_t index) {
    return index == disk->durable.base.index ? disk->base_state : disk->entries[index].state;
}

bool disk_read(void *context, uint64_t index, struct dv_raft_entry *entry) {
    const struct disk *disk = context;
    if (index <= disk->durable.base.index || index > disk->last.index)
        abort(); /* Raft broke its contract with the host */
    const struct stored_entry *stored = &disk->entries[index];
    *entry = (struct dv_raft_entry){stored->term, stored->kind, {stored->data, stored->len}};
    return true;
}

static void append(struct sim *sim, struct disk *disk, const struct dv_raft_entry *entry) {
    uint64_t state = state_after(disk_state(disk, disk->last.index), entry);
    disk->last = (struct dv_raft_position){disk->last.index + 1, entry->term};
    if (disk->last.index >= disk->capacity) {
        size_t old = disk->capacity;
        disk->capacity = disk->last.index * 2;
        disk->entries = dv_resize(disk->entries, disk->capacity, sizeof *disk->entries);
        memset(disk->entries + old, 0, (disk->capacity - old) * sizeof *disk->entries);
    }
    struct stored_entry *stored = &disk->entries[disk->last.index];
    free(stored->data);
    *stored =
        (struct stored_entry){entry->term, entry->kind, dv_copy(entry->data.data, entry->data.len),
                              entry->data.len, state};
    check_fact(sim, entry->term, disk->last.index, state, "log matching");
}

void disk_write(struct sim *sim, struct server *server, const struct dv_raft_write *write) {
    struct disk *disk = &server->disk;
    if (write->first <= server->applied)
        sim_fail(sim, "durability: %s drops applied entry %" PRIu64, server->id.text, write->first);
    if (write->durable && write->durable->term < disk->durable.term)
        sim_fail(sim, "the term of %s goes back", server->id.text);
    if (write->durable)
        disk->durable = *write->durable;
    if (write->install) {
        disk->base_state = sim->committed[disk->durable.base.index];
        sim->totals.snapshots++;
    }
    disk->last = disk->durable.base;
    if (write->first - 1 > disk->last.index)
        disk->last =
            (struct dv_raft_position){write->first - 1, disk->entries[write->first - 1].term};
    for (size_t i = 0; i < write->count; i++)
        append(sim, disk, &write->entries[i]);
    sim_trace(sim, "%s has written up to %" PRIu64 "/%" PRIu64 ", members of %" PRIu64,
              server->id.text, disk->last.index, disk->last.term, disk->durable.members.index);
}

void disk_compact(struct sim *sim, struct server *server) {
    struct disk *disk = &server->disk;
    struct dv_raft_durable *durable = &disk->durable;
    if (server->applied <= durable->snapshot.index)
        return;
    for (uint64_t index = durable->snapshot.index + 1; index <= server->applied; index++) {
        const struct stored_entry *entry = &disk->entries[index];
        durable->snapshot = (struct dv_raft_position){index, entry->term};
        if (entry->kind == DV_RAFT_MEMBERS)
            dv_raft_members_read(&(struct dv_reader){.rest = {entry->data, entry->len}},
                                 &durable->snapshot_members);
    }
    uint64_t trailing = (uint64_t)sim_below(sim, 4);
    if (server->applied > durable->base.index + trailing) {
        uint64_t base = server->applied - trailing;
        disk->base_state = disk->entries[base].state;
        durable->base = (struct dv_raft_position){base, disk->entries[base].term};
    }
    sim_trace(sim, "%s compacts up to %" PRIu64, server->id.text, durable->base.index);
    dv_raft_compacted(server->raft, durable);
}

void disk_free(struct disk *disk) {
    for (size_t i = 0; i < disk->capacity; i++)
        free(disk->entries[i].data);
    free(disk->entries);
}
