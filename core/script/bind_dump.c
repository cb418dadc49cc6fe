/* core.dump: reading snapshots and a stopped server's files, for debugging. It blocks. */
#include "core/replica/log.h"
#include "core/script/host.h"
#include "core/store/effects.h"
#include "core/store/snapshot.h"

#include <fcntl.h>
#include <unistd.h>

enum { ROW_VISITOR = 2, ENTRY_VISITOR = 3 };

static int call_with_row(lua_State *L) {
    const struct dv_effect *effect = lua_touserdata(L, 2);
    lua_pop(L, 1);
    dv_push_slice(L, effect->key);
    if (effect->kind == DV_PUT)
        dv_push_slice(L, effect->value);
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

/* The callers own files and memory, so an error in Lua becomes a failure. */
static bool protected_call(lua_State *L, int count, struct dv_error *err) {
    return lua_pcall(L, count, 0, 0) == LUA_OK ||
           dv_fail(err, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "it was stopped");
}

static bool visit_effect(lua_State *L, struct dv_effect effect, struct dv_error *err) {
    lua_pushcfunction(L, call_with_row);
    lua_pushvalue(L, ROW_VISITOR);
    lua_pushlightuserdata(L, &effect);
    return protected_call(L, 2, err);
}

static bool visit_row(void *L, struct dv_slice key, struct dv_slice value, struct dv_error *err) {
    return visit_effect(L, (struct dv_effect){DV_PUT, key, value}, err);
}

static int push_number(lua_State *L, bool ok, uint64_t number, const struct dv_error *err) {
    if (!ok)
        return dv_push_failure(L, err);
    lua_pushinteger(L, (lua_Integer)number);
    return 1;
}

static int dump_snapshot(lua_State *L) {
    struct dv_error err = {0};
    struct dv_applied applied = {0};
    int fd = (int)luaL_checkinteger(L, 1);
    bool ok = dv_snapshot_visit(fd, &applied, visit_row, L, &err);
    return push_number(L, ok, applied.index, &err);
}

static int dump_copy_without(lua_State *L) {
    const char *path = dv_check_text(L, 2);
    int from = (int)luaL_checkinteger(L, 1);
    struct dv_slice tables = dv_check_slice(L, 3);
    int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return dv_push_errno(L, path);
    struct dv_error err = {0};
    bool ok = dv_snapshot_copy_without(from, to, tables, &err);
    close(to);
    return push_number(L, ok, 0, &err);
}

static int dump_state(lua_State *L) {
    const char *dir = dv_check_text(L, 1);
    struct dv_error err = {0};
    struct dv_db db = {0};
    struct dv_view view = {0};
    struct dv_applied applied = {0};
    bool ok = dv_db_open(&db, dir, DV_STORE_FILE, false, &err) && dv_view_open(&view, &db, &err) &&
              dv_store_applied(&view, &applied, &err);
    for (struct dv_scan scan = {0}; ok && dv_scan_next(&view, &scan);)
        ok = visit_row(L, scan.key, scan.value, &err);
    ok = ok && dv_db_check(&db, view.failure, &err);
    dv_view_close(&view);
    dv_db_close(&db);
    return push_number(L, ok, applied.index, &err);
}

static bool visit_entry(lua_State *L, struct dv_view *log, uint64_t index, struct dv_error *err) {
    struct dv_raft_entry entry;
    if (!dv_log_read(log, index, &entry, err))
        return false;
    struct dv_reader in = {.rest = entry.kind == DV_RAFT_DATA ? entry.data : DV_SLICE("")};
    for (struct dv_effect effect; dv_effect_next(&in, &effect);)
        if (!visit_effect(L, effect, err))
            return false;
    lua_pushvalue(L, ENTRY_VISITOR);
    lua_pushinteger(L, (lua_Integer)index);
    lua_pushinteger(L, (lua_Integer)entry.term);
    lua_pushinteger(L, entry.kind);
    return in.failed ? dv_fail(err, "an entry is malformed") : protected_call(L, 3, err);
}

static int dump_log(lua_State *L) {
    const char *dir = dv_check_text(L, 1);
    bool visiting = !lua_isnoneornil(L, ENTRY_VISITOR);
    struct dv_error err = {0};
    struct dv_db db = {0};
    struct dv_view view = {0};
    struct dv_log_head head = {0};
    struct dv_raft_position last = {0};
    bool ok = dv_db_open(&db, dir, DV_LOG_FILE, true, &err) && dv_view_open(&view, &db, &err) &&
              dv_log_read_head(&view, &head, &err) &&
              dv_log_read_last(&view, head.durable.base, &last, &err);
    for (uint64_t index = head.durable.base.index + 1; ok && visiting && index <= last.index;
         index++)
        ok = visit_entry(L, &view, index, &err);
    dv_view_close(&view);
    dv_db_close(&db);
    if (!ok)
        return dv_push_failure(L, &err);
    lua_pushinteger(L, (lua_Integer)head.durable.base.index + 1);
    lua_pushinteger(L, (lua_Integer)last.index);
    return 2;
}

int luaopen_core_dump(lua_State *L) {
    static const luaL_Reg functions[] = {{"snapshot", dump_snapshot},
                                         {"copy_without", dump_copy_without},
                                         {"state", dump_state},
                                         {"log", dump_log},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
