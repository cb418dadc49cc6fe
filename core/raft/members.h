/* members.h - the servers of a cluster, and which of them vote. Plain values: copy them freely. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/binary.h"
#include "core/base/buf.h"

enum { DV_RAFT_MAX_MEMBERS = 32, DV_RAFT_MAX_ID = 63, DV_RAFT_MAX_ADDRESS = 127 };

/* A server's name for life. One that loses its disk must come back under another. Empty: nobody. */
struct dv_raft_id {
    char text[DV_RAFT_MAX_ID + 1];
};

struct dv_raft_member {
    struct dv_raft_id id;
    char address[DV_RAFT_MAX_ADDRESS + 1]; /* means nothing to Raft */
    bool voter;
};

struct dv_raft_members {
    uint64_t index; /* of the log entry that made this list; 0 if an operator imposed it */
    size_t count;
    struct dv_raft_member list[DV_RAFT_MAX_MEMBERS];
};

bool dv_raft_id_equal(const struct dv_raft_id *a, const struct dv_raft_id *b);

/* The position of `id` in the list, or -1. */
int dv_raft_members_find(const struct dv_raft_members *members, const struct dv_raft_id *id);
bool dv_raft_members_votes(const struct dv_raft_members *members, const struct dv_raft_id *id);
size_t dv_raft_members_voters(const struct dv_raft_members *members);

/* The highest number that a majority of the voters has reached. `values` parallels the list. */
uint64_t dv_raft_members_agreed(const struct dv_raft_members *members, const uint64_t *values);

/* Whether `next` is a sound list whose every majority overlaps every majority of `current`: it
 * gains or loses one voter at most (Raft thesis, 4.1). */
bool dv_raft_members_may_follow(const struct dv_raft_members *current,
                                const struct dv_raft_members *next);

/* Puts a list that an operator gave into the form that all servers agree on, and returns a name for
 * the cluster that starts with it on this `occasion`. The name is stored, and is never 0. */
uint64_t dv_raft_members_settle(struct dv_raft_members *members, const char *occasion);

/* The stored form, index included. Reading fails the reader if the bytes are not such a list. */
void dv_raft_members_write(struct dv_buf *out, const struct dv_raft_members *members);
void dv_raft_members_read(struct dv_reader *in, struct dv_raft_members *members);
