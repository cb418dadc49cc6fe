/* core.replica: members, connections to them, and operators' snapshots. */
#include "core/base/io.h"
#include "core/base/memory.h"
#include "core/script/replica_types.h"
#include "core/script/tls_types.h"
#include "core/store/snapshot.h"

#include <fcntl.h>

static void copy_text(lua_State *L, char *into, size_t size, const char *text, const char *what) {
    size_t len = strlen(text);
    if (len == 0 || len >= size)
        luaL_error(L, "a server's %s must have from 1 to %d bytes", what, (int)size - 1);
    memcpy(into, text, len + 1);
}

static struct dv_raft_id check_id(lua_State *L, int index) {
    struct dv_raft_id id;
    copy_text(L, id.text, sizeof id.text, dv_check_text(L, index), "ID");
    return id;
}

static struct dv_raft_member check_member(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    struct dv_raft_member member = {.voter = dv_field_boolean(L, index, "voter")};
    copy_text(L, member.id.text, sizeof member.id.text, dv_field_text(L, index, "id", ""), "ID");
    copy_text(L, member.address, sizeof member.address, dv_field_text(L, index, "address", ""),
              "address");
    return member;
}

void dv_check_members(lua_State *L, int index, struct dv_raft_members *members) {
    luaL_checktype(L, index, LUA_TTABLE);
    *members = (struct dv_raft_members){.count = lua_rawlen(L, index)};
    if (members->count > DV_RAFT_MAX_MEMBERS)
        luaL_error(L, "a cluster has at most %d servers", DV_RAFT_MAX_MEMBERS);
    for (size_t i = 0; i < members->count; i++) {
        lua_rawgeti(L, index, (lua_Integer)i + 1);
        members->list[i] = check_member(L, lua_gettop(L));
        lua_pop(L, 1);
    }
    if (!dv_raft_members_may_follow(members, members))
        luaL_error(L, "the servers of a cluster need distinct IDs, and one must be a voter");
}

static int replica_adopt(lua_State *L) {
    struct dv_replica *replica = dv_check_replica(L, 1);
    int lent = (int)luaL_checkinteger(L, 2);
    struct dv_slice already_read = dv_check_slice(L, 3);
    bool dialed = !lua_isnoneornil(L, 4);
    struct dv_raft_id id = dialed ? check_id(L, 4) : (struct dv_raft_id){0};
    uint64_t generation = (uint64_t)luaL_optinteger(L, 6, 0);
    struct dv_tls *tls = lua_isnoneornil(L, 5) ? NULL : dv_take_tls(L, 5);
    int fd = fcntl(lent, F_DUPFD_CLOEXEC, 0);
    if (fd < 0 && tls)
        dv_tls_free(tls);
    if (fd < 0)
        return dv_push_errno(L, "taking over a connection");
    dv_replica_adopt(replica, fd, dialed ? &id : NULL, already_read, tls, generation);
    lua_pushboolean(L, true);
    return 1;
}

static int replica_hang_up(lua_State *L) {
    dv_replica_hang_up(dv_check_replica(L, 1), (uint64_t)luaL_checkinteger(L, 2));
    return 0;
}

/* Like a write, an order cannot be called off, so it may outlive the state that gave it. */
struct order {
    struct dv_letter letter;
    struct dv_host *host;
    struct dv_mailbox *mailbox;
    int callback;
    bool ok;
    struct dv_order order;
    struct dv_raft_members founders;
};

static void open_order(struct dv_letter *letter, bool delivered) {
    struct order *order = DV_CONTAINER(letter, struct order, letter);
    if (delivered) {
        lua_State *L = dv_callback_push(order->host, order->callback);
        dv_callback_drop(order->host, &order->callback);
        dv_mailbox_expect(order->mailbox, -1);
        if (order->ok)
            lua_pushboolean(L, true);
        dv_callback_run(order->host, order->ok ? 1 : dv_push_failure(L, &order->order.reason));
    }
    free(order);
}

static void on_order_done(struct dv_order *done, bool ok) {
    struct order *order = DV_CONTAINER(done, struct order, order);
    struct dv_mailbox *mailbox = order->mailbox; /* once posted, the order may be gone */
    order->ok = ok;
    dv_mailbox_post(mailbox, &order->letter);
    dv_mailbox_release(mailbox);
}

static int give_order(lua_State *L, struct dv_order given) {
    struct dv_replica *replica = dv_check_replica(L, 1);
    int callback = dv_callback_keep(L, 3);
    struct order *order = dv_alloc(1, sizeof *order);
    order->letter.open = open_order;
    order->host = dv_host_of(L);
    order->mailbox = dv_mailbox_retain(order->host->mailbox);
    order->callback = callback;
    order->order = given;
    order->order.done = on_order_done;
    if (given.founders) {
        order->founders = *given.founders;
        order->order.founders = &order->founders;
    }
    dv_mailbox_expect(order->mailbox, 1);
    dv_replica_order(replica, &order->order);
    return 0;
}

static int replica_bootstrap(lua_State *L) {
    struct dv_raft_members founders;
    dv_check_members(L, 2, &founders);
    return give_order(L, (struct dv_order){.kind = DV_ORDER_BOOTSTRAP, .founders = &founders});
}

static int replica_set_member(lua_State *L) {
    return give_order(L, (struct dv_order){.kind = DV_ORDER_SET, .member = check_member(L, 2)});
}

static int replica_remove_member(lua_State *L) {
    return give_order(L, (struct dv_order){.kind = DV_ORDER_REMOVE, .member.id = check_id(L, 2)});
}

static int replica_transfer(lua_State *L) {
    struct dv_raft_id id = lua_isnil(L, 2) ? (struct dv_raft_id){0} : check_id(L, 2);
    return give_order(L, (struct dv_order){.kind = DV_ORDER_TRANSFER, .member.id = id});
}

enum file_job_kind { SAVE, RESTORE, INSPECT };

/* Runs on the pool. Each kind ends by describing the file. */
struct file_job {
    uv_work_t work;
    enum file_job_kind kind;
    struct dv_replica *replica;
    int callback;
    char *path;
    bool ok;
    struct dv_error err;
    struct dv_applied applied;
    struct dv_snapshot_contents contents;
};

static void run_file_job(uv_work_t *work) {
    struct file_job *job = (struct file_job *)work;
    int fd = open(job->path,
                  O_CLOEXEC | (job->kind == SAVE ? O_RDWR | O_CREAT | O_TRUNC : O_RDONLY), 0600);
    if (fd < 0) {
        dv_fail_errno(&job->err, "%s", job->path);
        return;
    }
    job->ok = (job->kind != SAVE || dv_replica_save(job->replica, fd, &job->err)) &&
              dv_snapshot_inspect(fd, &job->applied, &job->contents, &job->err) &&
              (job->kind != RESTORE || dv_replica_restore(job->replica, fd, &job->err));
    close(fd);
}

static void push_summary(lua_State *L, const struct file_job *job) {
    lua_createtable(L, 0, 4);
    dv_set_integer(L, "index", dv_state_index(job->applied));
    dv_set_integer(L, "term", job->applied.term);
    dv_set_integer(L, "format", job->contents.format);
    lua_newtable(L);
    for (int table = 1; table < 256; table++) {
        if (job->contents.keys[table] == 0)
            continue;
        lua_createtable(L, 0, 2);
        dv_set_integer(L, "keys", job->contents.keys[table]);
        dv_set_integer(L, "bytes", job->contents.bytes[table]);
        lua_rawseti(L, -2, table);
    }
    lua_setfield(L, -2, "tables");
}

static void end_file_job(uv_work_t *work, int status) {
    (void)status;
    struct file_job *job = (struct file_job *)work;
    struct dv_host *host = work->loop->data;
    if (host->L) {
        lua_State *L = dv_callback_push(host, job->callback);
        if (job->ok)
            push_summary(L, job);
        dv_callback_run(host, job->ok ? 1 : dv_push_failure(L, &job->err));
    }
    dv_callback_drop(host, &job->callback);
    if (job->replica)
        dv_replica_release(job->replica);
    free(job->path);
    free(job);
}

static int start_file_job(lua_State *L, enum file_job_kind kind, struct dv_replica *replica) {
    int first = replica ? 2 : 1;
    const char *path = dv_check_text(L, first);
    int callback = dv_callback_keep(L, first + 1);
    struct file_job *job = dv_alloc(1, sizeof *job);
    job->kind = kind;
    job->replica = replica ? dv_replica_retain(replica) : NULL;
    job->callback = callback;
    job->path = dv_copy(path, strlen(path));
    uv_queue_work(&dv_host_of(L)->loop, &job->work, run_file_job, end_file_job);
    return 0;
}

static int replica_save(lua_State *L) {
    return start_file_job(L, SAVE, dv_check_replica(L, 1));
}

static int replica_restore(lua_State *L) {
    return start_file_job(L, RESTORE, dv_check_replica(L, 1));
}

int dv_inspect_snapshot(lua_State *L) {
    return start_file_job(L, INSPECT, NULL);
}

void dv_open_replica_cluster(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"adopt", replica_adopt},
        {"bootstrap", replica_bootstrap},
        {"set_member", replica_set_member},
        {"remove_member", replica_remove_member},
        {"transfer", replica_transfer},
        {"save", replica_save},
        {"restore", replica_restore},
        {"hang_up", replica_hang_up},
        {NULL, NULL},
    };
    luaL_getmetatable(L, DV_REPLICA_CLASS);
    luaL_setfuncs(L, methods, 0);
    lua_pop(L, 1);
}
