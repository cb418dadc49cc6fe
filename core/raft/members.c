#include "core/raft/members.h"

#include <stdlib.h>
#include <string.h>

bool dv_raft_id_equal(const struct dv_raft_id *a, const struct dv_raft_id *b) {
    return strcmp(a->text, b->text) == 0;
}

int dv_raft_members_find(const struct dv_raft_members *members, const struct dv_raft_id *id) {
    for (size_t i = 0; i < members->count; i++) {
        if (dv_raft_id_equal(&members->list[i].id, id))
            return (int)i;
    }
    return -1;
}

bool dv_raft_members_votes(const struct dv_raft_members *members, const struct dv_raft_id *id) {
    int at = dv_raft_members_find(members, id);
    return at >= 0 && members->list[at].voter;
}

size_t dv_raft_members_voters(const struct dv_raft_members *members) {
    size_t voters = 0;
    for (size_t i = 0; i < members->count; i++)
        voters += members->list[i].voter;
    return voters;
}

uint64_t dv_raft_members_agreed(const struct dv_raft_members *members, const uint64_t *values) {
    size_t majority = dv_raft_members_voters(members) / 2 + 1;
    uint64_t agreed = 0;
    for (size_t i = 0; i < members->count; i++) {
        if (values[i] <= agreed)
            continue;
        size_t reached = 0;
        for (size_t j = 0; j < members->count; j++) {
            reached += members->list[j].voter && values[j] >= values[i];
        }
        if (reached >= majority)
            agreed = values[i];
    }
    return agreed;
}

static bool ids_are_distinct(const struct dv_raft_members *members) {
    for (size_t i = 0; i < members->count; i++) {
        const struct dv_raft_id *id = &members->list[i].id;
        if (id->text[0] == '\0' || dv_raft_members_find(members, id) != (int)i)
            return false;
    }
    return true;
}

static size_t voters_only_in(const struct dv_raft_members *a, const struct dv_raft_members *b) {
    size_t count = 0;
    for (size_t i = 0; i < a->count; i++) {
        count += a->list[i].voter && !dv_raft_members_votes(b, &a->list[i].id);
    }
    return count;
}

bool dv_raft_members_may_follow(const struct dv_raft_members *current,
                                const struct dv_raft_members *next) {
    return ids_are_distinct(next) && dv_raft_members_voters(next) > 0 &&
           voters_only_in(current, next) + voters_only_in(next, current) <= 1;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(((const struct dv_raft_member *)a)->id.text,
                  ((const struct dv_raft_member *)b)->id.text);
}

uint64_t dv_raft_members_settle(struct dv_raft_members *members, const char *occasion) {
    struct dv_buf bytes = {0};
    members->index = 0;
    qsort(members->list, members->count, sizeof *members->list, compare_ids);
    dv_put_text(&bytes, occasion);
    dv_raft_members_write(&bytes, members);
    uint64_t hash = 14695981039346656037U; /* FNV-1a */
    for (size_t i = 0; i < bytes.len; i++)
        hash = (hash ^ (uint8_t)bytes.data[i]) * 1099511628211U;
    dv_buf_free(&bytes);
    return hash | 1;
}

void dv_raft_members_write(struct dv_buf *out, const struct dv_raft_members *members) {
    dv_put_uint(out, members->index);
    dv_put_uint(out, members->count);
    for (size_t i = 0; i < members->count; i++) {
        dv_put_text(out, members->list[i].id.text);
        dv_put_text(out, members->list[i].address);
        dv_put_uint(out, members->list[i].voter);
    }
}

void dv_raft_members_read(struct dv_reader *in, struct dv_raft_members *members) {
    members->index = dv_take_uint(in);
    members->count = dv_take_at_most(in, DV_RAFT_MAX_MEMBERS);
    for (size_t i = 0; i < members->count; i++) {
        struct dv_raft_member *member = &members->list[i];
        dv_take_text(in, member->id.text, sizeof member->id.text);
        dv_take_text(in, member->address, sizeof member->address);
        member->voter = dv_take_at_most(in, 1);
    }
    if (!ids_are_distinct(members))
        in->failed = true;
}
