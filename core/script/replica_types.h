/* replica_types.h - the userdata of core.replica, for the bindings that take one. */
#pragma once
#include "core/replica/replica.h"
#include "core/script/host.h"

#define DV_REPLICA_CLASS "core.Replica"

struct dv_replica *dv_check_replica(lua_State *L, int index);

/* Raises unless it is the transaction of the handler that is running. */
struct dv_txn *dv_check_txn(lua_State *L, int index);

/* Raises if a change or a read of the transaction has failed. */
void dv_check_txn_sound(lua_State *L, const struct dv_txn *txn);

/* The parts of core.replica that have their own files: each defines its classes, and adds its
 * methods to the replica's. */
void dv_open_replica_access(lua_State *L);
void dv_open_replica_events(lua_State *L);
void dv_open_replica_cluster(lua_State *L);
int dv_inspect_snapshot(lua_State *L);

/* Raises unless the list at `index`, which is positive, could be a cluster's. */
void dv_check_members(lua_State *L, int index, struct dv_raft_members *members);

static inline void dv_set_integer(lua_State *L, const char *name, uint64_t value) {
    lua_pushinteger(L, (lua_Integer)value);
    lua_setfield(L, -2, name);
}

/* Pushes the table that r:status() returns. */
void dv_push_replica_status(lua_State *L, struct dv_replica *replica);
