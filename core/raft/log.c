/* The log as Raft sees it: the host's entries up to `written`, then those still in memory. */
#include "core/base/memory.h"
#include "core/raft/internal.h"

bool dv_raft_log_read(const struct dv_raft *raft, uint64_t index, struct dv_raft_entry *entry) {
    if (index <= raft->written)
        return raft->options.read(raft->options.context, index, entry);
    *entry = raft->unwritten[index - raft->written - 1];
    return true;
}

bool dv_raft_log_term(const struct dv_raft *raft, uint64_t index, uint64_t *term) {
    struct dv_raft_entry entry;
    if (index == raft->last.index) {
        *term = raft->last.term;
    } else if (index == raft->durable.base.index) {
        *term = raft->durable.base.term;
    } else if (raft->role == DV_RAFT_LEADER && index >= raft->term_start) {
        *term = raft->durable.term;
    } else if (dv_raft_log_read(raft, index, &entry)) {
        *term = entry.term;
    } else {
        return false;
    }
    return true;
}

bool dv_raft_log_last_within(const struct dv_raft *raft, struct dv_raft_position limit,
                             struct dv_raft_position *found) {
    *found = raft->durable.base;
    if (limit.index < found->index || limit.term < found->term)
        return false;
    /* Terms never fall along a log. */
    uint64_t high = dv_raft_min(limit.index, raft->last.index);
    while (found->index < high) {
        struct dv_raft_position middle = {.index = found->index + (high - found->index + 1) / 2};
        if (!dv_raft_log_term(raft, middle.index, &middle.term))
            return false;
        if (middle.term <= limit.term) {
            *found = middle;
        } else {
            high = middle.index - 1;
        }
    }
    return true;
}

static bool read_members(struct dv_slice data, struct dv_raft_members *members) {
    struct dv_reader in = {.rest = data};
    dv_raft_members_read(&in, members);
    return dv_took_all(&in);
}

bool dv_raft_log_entry_valid(const struct dv_raft_entry *entry, uint64_t index) {
    struct dv_raft_members members;
    return entry->kind != DV_RAFT_MEMBERS ||
           (read_members(entry->data, &members) && members.index == index);
}

void dv_raft_log_append(struct dv_raft *raft, struct dv_raft_entry entry) {
    size_t count = raft->last.index - raft->written;
    if (count == raft->unwritten_capacity) {
        raft->unwritten_capacity = count * 2 + 16;
        raft->unwritten = dv_resize(raft->unwritten, raft->unwritten_capacity, sizeof entry);
    }
    raft->unwritten[count] = entry;
    raft->last = (struct dv_raft_position){raft->last.index + 1, entry.term};

    /* A change is only ever made once the one before is committed, so one step back is enough. */
    if (entry.kind == DV_RAFT_MEMBERS) {
        raft->durable.previous = raft->durable.members;
        read_members(entry.data, &raft->durable.members);
        raft->durable_changed = true;
    }
}

void dv_raft_log_append_members(struct dv_raft *raft, const struct dv_raft_members *members) {
    struct dv_raft_members placed = *members;
    placed.index = raft->last.index + 1;
    raft->members_data.len = 0;
    dv_raft_members_write(&raft->members_data, &placed);
    dv_raft_log_append(raft, (struct dv_raft_entry){raft->durable.term, DV_RAFT_MEMBERS,
                                                    dv_buf_slice(&raft->members_data)});
}

void dv_raft_log_cut_after(struct dv_raft *raft, struct dv_raft_position keep) {
    raft->last = keep;
    if (keep.index < raft->written) {
        raft->written = keep.index;
        raft->truncated = true;
    }
    if (raft->durable.members.index > keep.index) {
        raft->durable.members = raft->durable.previous;
        raft->durable_changed = true;
    }
}

void dv_raft_log_install(struct dv_raft *raft, struct dv_raft_position at,
                         const struct dv_raft_members *members) {
    struct dv_raft_durable *durable = &raft->durable;
    raft->last = durable->base = durable->snapshot = at;
    durable->members = durable->previous = durable->snapshot_members = *members;
    raft->commit = raft->written = at.index;
    raft->install = raft->durable_changed = true;
}
