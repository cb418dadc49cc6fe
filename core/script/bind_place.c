/* core.place: the placer, which is the cache of a replica's store. */
#include "core/base/binary.h"
#include "core/script/place_arguments.h"
#include "core/script/replica_types.h"

static int place_attach(lua_State *L) {
    struct dv_replica *replica = dv_check_replica(L, 1);
    lua_Integer table = luaL_checkinteger(L, 2);
    luaL_argcheck(L, table >= 1 && table <= 254, 2, "the first table is from 1 to 254");
    struct dv_cache *cache = dv_placer_new((uint8_t)table, lua_toboolean(L, 3));
    if (dv_replica_attach(replica, cache))
        return 0;
    cache->free(cache);
    return luaL_error(L, "the replica has a placer or a writer already");
}

static struct dv_placer *check_placer(lua_State *L, const struct dv_txn *txn) {
    luaL_argcheck(L, txn->store->cache, 1, "no placer is attached");
    return dv_placer_of(txn->store->cache);
}

static int place_set_node(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    struct dv_slice id = dv_check_slice(L, 2);
    luaL_argcheck(L, id.len > 0, 2, "a node needs an ID");
    struct dv_node node = dv_check_node(L, 3);
    dv_place_set_node(check_placer(L, txn), txn, id, &node);
    dv_check_txn_sound(L, txn);
    return 0;
}

static int place_remove_node(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    dv_place_remove_node(check_placer(L, txn), txn, dv_check_slice(L, 2));
    dv_check_txn_sound(L, txn);
    return 0;
}

static int place_claim(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    bool force = lua_toboolean(L, 4);
    struct dv_use use = dv_check_use(L, 3);
    struct dv_error why;
    bool ok = dv_place_claim(check_placer(L, txn), txn, dv_check_slice(L, 2), &use, force, &why);
    dv_check_txn_sound(L, txn);
    if (!ok)
        return dv_push_failure(L, &why);
    lua_pushboolean(L, true);
    return 1;
}

static int place_release(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    struct dv_use use = dv_check_use(L, 3);
    dv_place_release(check_placer(L, txn), txn, dv_check_slice(L, 2), &use);
    dv_check_txn_sound(L, txn);
    return 0;
}

static void push_ports(lua_State *L, const struct dv_ask *ask, const struct dv_port *ports) {
    lua_createtable(L, (int)ask->port_count, 0);
    for (size_t i = 0; i < ask->port_count; i++) {
        lua_createtable(L, 0, 3);
        dv_push_slice(L, ask->ports[i].label);
        lua_setfield(L, -2, "label");
        dv_set_integer(L, "value", ports[i].number);
        lua_pushstring(L, ports[i].ip.text);
        lua_setfield(L, -2, "ip");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static void push_units(lua_State *L, const struct dv_ask *ask, struct dv_reader *in) {
    lua_createtable(L, (int)ask->unit_count, 0);
    for (size_t i = 0; i < ask->unit_count; i++) {
        lua_createtable(L, (int)ask->units[i].count, 1);
        uint64_t cpu = 0;
        for (size_t j = 0; j < ask->units[i].count; j++) {
            dv_push_slice(L, dv_take_bytes(in));
            lua_rawseti(L, -2, (lua_Integer)j + 1);
            cpu += dv_take_uint(in);
        }
        dv_set_integer(L, "cpu", cpu);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

/* A float has no more digits than these, and the rest would only be shown as noise. */
static void push_score(lua_State *L, float score) {
    lua_pushnumber(L, (double)(int64_t)(score * 1e6 + (score < 0 ? -0.5 : 0.5)) / 1e6);
}

static void push_placement(lua_State *L, const struct dv_ask *ask, const struct dv_plan *plan,
                           size_t which) {
    static const char *const names[DV_TERMS] = {"binpack", "job-anti-affinity",
                                                "node-reschedule-penalty", "node-affinity",
                                                "allocation-spread"};
    const struct dv_placement *placement = &plan->placements[which];
    lua_createtable(L, 0, 5);
    dv_push_slice(L, placement->node);
    lua_setfield(L, -2, "node");
    push_ports(L, ask, plan->ports + which * ask->port_count);
    lua_setfield(L, -2, "ports");
    push_score(L, placement->score);
    lua_setfield(L, -2, "score");
    int terms = ask->spread_count > 0 ? DV_TERMS : DV_TERM_SPREAD;
    lua_createtable(L, 0, terms);
    for (int i = 0; i < terms; i++) {
        push_score(L, placement->terms[i]);
        lua_setfield(L, -2, names[i]);
    }
    lua_setfield(L, -2, "scores");
}

static void push_metrics(lua_State *L, const struct dv_plan *plan) {
    static const char *const names[DV_METRICS] = {"NodesAvailable", "ClassFiltered",
                                                  "ConstraintFiltered", "ClassExhausted",
                                                  "DimensionExhausted"};
    lua_createtable(L, 0, 8);
    dv_set_integer(L, "NodesInPool", plan->in_pool);
    dv_set_integer(L, "NodesEvaluated", plan->evaluated);
    dv_set_integer(L, "NodesFiltered", plan->filtered);
    dv_set_integer(L, "NodesExhausted", plan->exhausted);
    for (int metric = 0; metric < DV_METRICS; metric++) {
        const struct dv_map *map = &plan->metrics[metric];
        if (map->count == 0)
            continue;
        lua_createtable(L, 0, (int)map->count);
        for (size_t i = 0; i < map->capacity; i++) {
            const struct dv_count *count = map->slots[i].value;
            if (!count)
                continue;
            dv_push_slice(L, map->slots[i].key);
            lua_pushinteger(L, (lua_Integer)count->nodes);
            lua_rawset(L, -3);
        }
        lua_setfield(L, -2, names[metric]);
    }
}

static int place_run(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    struct dv_ask ask = dv_check_ask(L, 2);
    if (ask.count > DV_PLACE_MAX_COUNT)
        return luaL_error(L, "%I copies at once are over the limit of %d", (lua_Integer)ask.count,
                          DV_PLACE_MAX_COUNT);
    const struct dv_plan *plan = dv_place_run(check_placer(L, txn), txn, &ask);
    dv_check_txn_sound(L, txn);
    lua_createtable(L, (int)plan->count, 0);
    struct dv_reader units = {.rest = dv_buf_slice(&plan->units)};
    struct dv_reader names = {.rest = dv_buf_slice(&plan->names)};
    for (size_t i = 0; i < plan->count; i++) {
        push_placement(L, &ask, plan, i);
        dv_push_slice(L, dv_take_bytes(&names));
        lua_setfield(L, -2, "name");
        if (ask.unit_count > 0) {
            push_units(L, &ask, &units);
            lua_setfield(L, -2, "units");
        }
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    push_metrics(L, plan);
    return 2;
}

static int place_matches(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    struct dv_ask ask = dv_check_ask(L, 3);
    lua_pushboolean(L, dv_place_matches(check_placer(L, txn), txn, dv_check_slice(L, 2), &ask));
    dv_check_txn_sound(L, txn);
    return 1;
}

static int place_suited(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    struct dv_ask ask = dv_check_ask(L, 2);
    const struct dv_plan *plan = dv_place_suited(check_placer(L, txn), txn, &ask);
    dv_check_txn_sound(L, txn);
    lua_createtable(L, (int)plan->count, 0);
    for (size_t i = 0; i < plan->count; i++) {
        dv_push_slice(L, plan->placements[i].node);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int place_nearest(lua_State *L) {
    enum { MOST = 16 };
    struct dv_txn *txn = dv_check_txn(L, 1);
    lua_Integer most = luaL_checkinteger(L, 3);
    luaL_argcheck(L, most >= 1 && most <= MOST, 3, "it finds from 1 to 16 nodes");
    struct dv_ask ask = dv_check_ask(L, 2);
    struct dv_miss misses[MOST];
    size_t count = dv_place_nearest(check_placer(L, txn), txn, &ask, misses, (size_t)most);
    dv_check_txn_sound(L, txn);
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        lua_createtable(L, 0, 4);
        dv_push_slice(L, misses[i].node);
        lua_setfield(L, -2, "node");
        lua_pushinteger(L, misses[i].free[DV_CPU]);
        lua_setfield(L, -2, "cpu");
        lua_pushinteger(L, misses[i].free[DV_MEMORY]);
        lua_setfield(L, -2, "memory");
        lua_pushinteger(L, misses[i].free[DV_DISK]);
        lua_setfield(L, -2, "disk");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int place_victims(lua_State *L) {
    struct dv_txn *txn = dv_check_txn(L, 1);
    size_t count;
    struct dv_holder *holders = dv_check_holders(L, 4, &count);
    struct dv_ask ask = dv_check_ask(L, 3);
    bool enough =
        dv_place_evict(check_placer(L, txn), txn, dv_check_slice(L, 2), &ask, holders, count);
    dv_check_txn_sound(L, txn);
    if (!enough)
        return 0;
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        if (holders[i].evicted) {
            lua_rawgeti(L, 4, (lua_Integer)i + 1);
            lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
        }
    }
    return 1;
}

int luaopen_core_place(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"attach", place_attach},
        {"set_node", place_set_node},
        {"remove_node", place_remove_node},
        {"claim", place_claim},
        {"release", place_release},
        {"run", place_run},
        {"matches", place_matches},
        {"suited", place_suited},
        {"nearest", place_nearest},
        {"victims", place_victims},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
