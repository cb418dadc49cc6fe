/* core.replica: opening, finding and describing the process's replica. */
#include "core/base/clock.h"
#include "core/script/replica_types.h"

#include <pthread.h>

struct handle {
    struct dv_replica *replica;
    bool is_opener;
};

static pthread_mutex_t current_lock = PTHREAD_MUTEX_INITIALIZER;
static struct dv_replica *current; /* kept alive by its opener */

struct dv_replica *dv_check_replica(lua_State *L, int index) {
    struct handle *handle = luaL_checkudata(L, index, DV_REPLICA_CLASS);
    luaL_argcheck(L, handle->replica, index, "the replica is closed");
    return handle->replica;
}

static uint64_t field_count(lua_State *L, const char *name) {
    lua_Integer value = dv_field_integer(L, 1, name, 0);
    if (value < 0)
        luaL_error(L, "field '%s' must not be negative", name);
    return (uint64_t)value;
}

static int replica_open(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    struct dv_replica_options options = {
        .dir = dv_field_text(L, 1, "dir", NULL),
        .id = dv_field_text(L, 1, "id", ""),
        .address = dv_field_text(L, 1, "address", ""),
        .boot = dv_field_text(L, 1, "boot_id", NULL),
        .join = dv_field_boolean(L, 1, "join"),
        .trailing_entries = field_count(L, "trailing_entries"),
        .tick = (int64_t)field_count(L, "tick"),
        .format = field_count(L, "format"),
        .snapshot_bytes = field_count(L, "snapshot_bytes"),
    };
    luaL_argcheck(L, options.dir, 1, "field 'dir' is required");
    options.durable = lua_getfield(L, 1, "durable") == LUA_TNIL || lua_toboolean(L, -1);

    struct dv_raft_members survivors;
    if (lua_getfield(L, 1, "recover") != LUA_TNIL) {
        dv_check_members(L, lua_gettop(L), &survivors);
        options.recover = &survivors;
    }

    struct handle *handle = dv_class_new(L, DV_REPLICA_CLASS, sizeof *handle);
    /* Other states rely on it, so only a close or the end of this state may stop it. */
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, handle);
    struct dv_error err;
    handle->replica = dv_replica_open(&options, &err);
    if (!handle->replica) {
        lua_pushnil(L);
        lua_rawsetp(L, LUA_REGISTRYINDEX, handle);
        return dv_push_failure(L, &err);
    }
    handle->is_opener = true;
    pthread_mutex_lock(&current_lock);
    current = handle->replica;
    pthread_mutex_unlock(&current_lock);
    return 1;
}

static int replica_current(lua_State *L) {
    struct handle *handle = dv_class_new(L, DV_REPLICA_CLASS, sizeof *handle);
    pthread_mutex_lock(&current_lock);
    handle->replica = current ? dv_replica_retain(current) : NULL;
    pthread_mutex_unlock(&current_lock);
    if (!handle->replica)
        lua_pushnil(L);
    return 1;
}

static void stop(struct dv_replica *replica) {
    pthread_mutex_lock(&current_lock);
    if (current == replica)
        current = NULL;
    pthread_mutex_unlock(&current_lock);
    dv_replica_close(replica);
}

static int replica_close(lua_State *L) {
    struct dv_replica *replica = dv_check_replica(L, 1);
    struct handle *handle = lua_touserdata(L, 1);
    luaL_argcheck(L, handle->is_opener, 1, "only its opener closes the replica");
    stop(replica);
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, handle);
    return 0;
}

static int replica_collect(lua_State *L) {
    struct handle *handle = luaL_checkudata(L, 1, DV_REPLICA_CLASS);
    if (handle->is_opener)
        stop(handle->replica);
    if (handle->replica)
        dv_replica_release(handle->replica);
    *handle = (struct handle){0};
    return 0;
}

static void set_boolean(lua_State *L, const char *name, bool value) {
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}

/* Empty text is nil. */
static void set_text(lua_State *L, const char *name, const char *text) {
    lua_pushstring(L, text[0] ? text : NULL);
    lua_setfield(L, -2, name);
}

/* Leaves nil for never. */
static void set_time_since(lua_State *L, const char *name, int64_t then, bool is_now) {
    if (then || is_now)
        dv_set_integer(L, name, is_now ? 0 : (uint64_t)(dv_clock_steady() - then));
}

void dv_push_replica_status(lua_State *L, struct dv_replica *replica) {
    static const char *const roles[] = {
        [DV_RAFT_FOLLOWER] = "follower",
        [DV_RAFT_PRE_CANDIDATE] = "candidate",
        [DV_RAFT_CANDIDATE] = "candidate",
        [DV_RAFT_LEADER] = "leader",
    };
    struct dv_replica_status status;
    dv_replica_status(replica, &status);
    const struct dv_raft_members *members = &status.members;
    int leader = dv_raft_members_find(members, &status.raft.leader);

    lua_createtable(L, 0, 16);
    dv_set_integer(L, "peers_index", members->index);
    set_text(L, "id", status.id.text);
    set_time_since(L, "last_contact", status.leader_heard_at, status.raft.role == DV_RAFT_LEADER);
    set_text(L, "role", roles[status.raft.role]);
    set_boolean(L, "ready", status.ready);
    dv_set_integer(L, "term", status.raft.term);
    set_text(L, "leader", status.raft.leader.text);
    set_text(L, "leader_address", leader >= 0 ? members->list[leader].address : "");
    dv_set_integer(L, "commit", status.raft.commit);
    dv_set_integer(L, "applied", status.applied);
    dv_set_integer(L, "first_index", status.first_index);
    dv_set_integer(L, "last_index", status.raft.last_index);
    dv_set_integer(L, "snapshot_index", status.snapshot_index);
    set_text(L, "fault", status.fault.message);
    lua_createtable(L, (int)members->count, 0);
    for (size_t i = 0; i < members->count; i++) {
        lua_createtable(L, 0, 6);
        bool is_self = dv_raft_id_equal(&members->list[i].id, &status.id);
        set_boolean(L, "connected", is_self || status.progress[i].connected);
        set_time_since(L, "last_contact", status.progress[i].heard_at, is_self);
        dv_set_integer(L, "last_index", status.progress[i].match);
        set_text(L, "id", members->list[i].id.text);
        set_text(L, "address", members->list[i].address);
        set_boolean(L, "voter", members->list[i].voter);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "peers");
}

static int replica_status(lua_State *L) {
    dv_push_replica_status(L, dv_check_replica(L, 1));
    return 1;
}

static int make_key(lua_State *L) {
    struct dv_buf *key = dv_scratch(L, 0);
    dv_buf_byte(key, (char)lua_tointeger(L, lua_upvalueindex(1)));
    for (int index = 1; lua_toboolean(L, index); index++) {
        struct dv_slice part = dv_check_slice(L, index);
        char *copy = dv_buf_reserve(key, part.len + 1);
        for (size_t at = 0; at < part.len; at++)
            copy[at] = part.data[at] ? part.data[at] : '\1';
        copy[part.len] = '\0';
        key->len += part.len + 1;
    }
    dv_push_slice(L, dv_buf_slice(key));
    return 1;
}

static int replica_keys(lua_State *L) {
    lua_Integer table = luaL_checkinteger(L, 1);
    luaL_argcheck(L, table >= 1 && table <= 255, 1, "a table is from 1 to 255");
    lua_settop(L, 1);
    lua_pushcclosure(L, make_key, 1);
    return 1;
}

int luaopen_core_replica(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"status", replica_status},
        {"close", replica_close},
        {"__gc", replica_collect},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {{"open", replica_open},
                                         {"current", replica_current},
                                         {"keys", replica_keys},
                                         {"inspect", dv_inspect_snapshot},
                                         {NULL, NULL}};
    dv_class_define(L, DV_REPLICA_CLASS, methods);
    dv_open_replica_access(L);
    dv_open_replica_events(L);
    dv_open_replica_cluster(L);
    luaL_newlib(L, functions);
    dv_set_integer(L, "max_key", DV_MAX_KEY);
    dv_set_integer(L, "max_write", DV_MAX_ENTRY);
    return 1;
}
