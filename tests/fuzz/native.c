/* The module fuzz.native: the parsers that no binding gives bytes to. A broken rule is an assert.
 */
#include "core/base/memory.h"
#include "core/place/operators.h"
#include "core/place/quantity.h"
#include "core/replica/log.h"
#include "core/store/seal.h"
#include "core/store/snapshot.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>
#include <endian.h>
#include <sys/mman.h>
#include <unistd.h>

/* A copy with nothing after it, so that reading even one byte too many is seen. */
static struct dv_slice exact_copy(lua_State *L, int index) {
    struct dv_slice bytes = dv_check_slice(L, index);
    return (struct dv_slice){memcpy(dv_alloc(bytes.len, 1), bytes.data, bytes.len), bytes.len};
}

/* seal(bytes, salt) */
static int seal(lua_State *L) {
    struct dv_slice bytes = dv_check_slice(L, 1);
    struct dv_buf *out = dv_scratch(L, 0);
    dv_buf_append(out, (char[DV_SEAL_SIZE]){0}, DV_SEAL_SIZE);
    dv_buf_append(out, bytes.data, bytes.len);
    dv_seal(out->data, out->len, (uint64_t)luaL_checkinteger(L, 2));
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

/* raft(bytes, leading) */
static int raft(lua_State *L) {
    lua_pushinteger(L, fuzz_raft(dv_check_slice(L, 1), lua_toboolean(L, 2)));
    return 1;
}

/* compare(operand, left, right) gives the verdicts for a node and for a device. */
static int compare(lua_State *L) {
    struct dv_comparison comparison = {.operand = dv_check_slice(L, 1)};
    struct dv_slice left = exact_copy(L, 2), right = exact_copy(L, 3);
    lua_pushboolean(L, dv_comparison_holds(&comparison, left, right));
    lua_pushboolean(L, dv_quantity_holds(comparison.operand, left, right));
    dv_comparison_free(&comparison);
    free((void *)left.data);
    free((void *)right.data);
    return 2;
}

static bool restore(const char *directory, int fd, struct dv_error *err) {
    struct dv_store store = {.watches = dv_watches_new(), .newest_format = 1};
    bool ok = dv_db_open(&store.db, directory, DV_STORE_FILE, false, err) &&
              dv_snapshot_restore(&store, fd, true, err);
    dv_db_close(&store.db);
    dv_watches_free(store.watches);
    return ok;
}

/* snapshot(bytes, directory): checks a state file, copies it, and restores the copy there. */
static int snapshot(lua_State *L) {
    struct dv_slice bytes = dv_check_slice(L, 1);
    const char *directory = dv_check_text(L, 2);
    int fd = memfd_create("given", 0), copy = memfd_create("copy", 0);
    ssize_t written = write(fd, bytes.data, bytes.len);
    assert(written == (ssize_t)bytes.len);

    struct dv_applied applied;
    struct dv_snapshot_contents given, copied;
    struct dv_error err;
    bool ok = dv_snapshot_inspect(fd, &applied, &given, &err);
    if (ok) {
        bool sound = dv_snapshot_copy_without(fd, copy, DV_SLICE(""), &err) &&
                     dv_snapshot_inspect(copy, &applied, &copied, &err);
        assert(sound && memcmp(&given, &copied, sizeof given) == 0);
        ok = restore(directory, copy, &err);
    }
    close(fd);
    close(copy);
    lua_pushboolean(L, true);
    return ok ? 1 : dv_push_failure(L, &err);
}

/* write_log(directory, records): makes a log of just these values, its head first. */
static int write_log(lua_State *L) {
    struct dv_db log = {0};
    struct dv_error err;
    MDB_txn *txn = NULL;
    if (!dv_db_open(&log, dv_check_text(L, 1), DV_LOG_FILE, false, &err))
        return luaL_error(L, "%s", err.message);
    bool failed = mdb_txn_begin(log.env, NULL, 0, &txn) || mdb_drop(txn, log.dbi, 0);
    for (lua_Integer i = 0; !failed && lua_geti(L, 2, i + 1) == LUA_TSTRING; i++) {
        uint64_t index = htobe64((uint64_t)i);
        MDB_val key = {sizeof index, &index}, value = dv_db_value(dv_check_slice(L, -1));
        failed = mdb_put(txn, log.dbi, &key, &value, 0);
        lua_pop(L, 1);
    }
    failed = failed || mdb_txn_commit(txn);
    assert(!failed);
    dv_db_close(&log);
    return 0;
}

/* overrun(): a planted fault. Without a sanitizer to see it, it aborts. */
static int overrun(lua_State *L) {
#ifdef __SANITIZE_ADDRESS__
    struct dv_reader beyond = {.rest = {(char *)dv_alloc(1, 1) + 1, 1}};
    lua_pushinteger(L, (lua_Integer)dv_take_uint(&beyond));
    return 1;
#else
    (void)L;
    abort();
#endif
}

int fuzz_open_native(lua_State *L) {
    static const luaL_Reg functions[] = {{"seal", seal},
                                         {"raft", raft},
                                         {"compare", compare},
                                         {"snapshot", snapshot},
                                         {"write_log", write_log},
                                         {"overrun", overrun},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
