/* core.replica: the calls that are answered later, through the calling state's mailbox. */
#include "core/base/memory.h"
#include "core/script/replica_types.h"

#include <stdatomic.h>

#define SUBSCRIPTION "core.Subscription"

/* A write or a barrier. It cannot be called off, so it may outlive the state that asked. */
struct question {
    struct dv_letter letter;
    struct dv_host *host;
    struct dv_mailbox *mailbox;
    int callback;
    bool ok;
    struct dv_barrier barrier;
    struct dv_write write;
    char request[];
};

static struct question *new_question(lua_State *L, int callback, size_t extra,
                                     void (*open)(struct dv_letter *, bool)) {
    int kept = dv_callback_keep(L, callback);
    struct question *question = dv_alloc(1, sizeof *question + extra);
    question->letter.open = open;
    question->host = dv_host_of(L);
    question->mailbox = dv_mailbox_retain(question->host->mailbox);
    question->callback = kept;
    dv_mailbox_expect(question->mailbox, 1);
    return question;
}

static void post_answer(struct question *question) {
    struct dv_mailbox *mailbox = question->mailbox; /* once posted, the question may be gone */
    dv_mailbox_post(mailbox, &question->letter);
    dv_mailbox_release(mailbox);
}

static lua_State *begin_answer(struct question *question) {
    lua_State *L = dv_callback_push(question->host, question->callback);
    dv_callback_drop(question->host, &question->callback);
    dv_mailbox_expect(question->mailbox, -1);
    return L;
}

static void open_write(struct dv_letter *letter, bool delivered) {
    static const char *const outcomes[] = {
        [DV_OUTCOME_OK] = "ok",
        [DV_OUTCOME_REFUSED] = "refused",
        [DV_OUTCOME_NOT_LEADER] = "not_leader",
        [DV_OUTCOME_UNKNOWN] = "unknown",
        [DV_OUTCOME_FAILED] = "failed",
    };
    struct question *question = DV_CONTAINER(letter, struct question, letter);
    if (delivered) {
        lua_State *L = begin_answer(question);
        lua_pushstring(L, outcomes[question->write.outcome]);
        dv_push_slice(L, dv_buf_slice(&question->write.reply));
        lua_pushinteger(L, (lua_Integer)question->write.index);
        dv_callback_run(question->host, 3);
    }
    dv_buf_free(&question->write.reply);
    free(question);
}

static void on_written(struct dv_write *write) {
    post_answer(DV_CONTAINER(write, struct question, write));
}

static int replica_submit(lua_State *L) {
    struct dv_replica *replica = dv_check_replica(L, 1);
    struct dv_slice request = dv_check_slice(L, 2);
    struct question *question = new_question(L, 3, request.len, open_write);
    memcpy(question->request, request.data, request.len);
    question->write.request = (struct dv_slice){question->request, request.len};
    question->write.done = on_written;
    dv_replica_submit(replica, &question->write);
    return 0;
}

static void open_barrier(struct dv_letter *letter, bool delivered) {
    struct question *question = DV_CONTAINER(letter, struct question, letter);
    if (delivered) {
        lua_pushboolean(begin_answer(question), question->ok);
        dv_callback_run(question->host, 1);
    }
    free(question);
}

static void on_barrier(struct dv_barrier *barrier, bool ok) {
    struct question *question = DV_CONTAINER(barrier, struct question, barrier);
    question->ok = ok;
    post_answer(question);
}

static int replica_read_barrier(lua_State *L) {
    struct dv_replica *replica = dv_check_replica(L, 1);
    bool now = dv_replica_reads_alone(replica);
    if (!now && !lua_isnoneornil(L, 2)) {
        struct question *question = new_question(L, 2, 0, open_barrier);
        question->barrier.done = on_barrier;
        dv_replica_barrier(replica, &question->barrier);
    }
    lua_pushboolean(L, now);
    return 1;
}

/* A watch or a role listener. While open it anchors its userdata, which holds the callback. If it
 * is closed with its letter on the way, the letter frees it. */
struct subscription {
    struct dv_letter letter;
    atomic_bool posted;
    struct dv_host *host;
    struct dv_replica *replica;
    struct subscription **owner; /* NULL once closed */
    int anchor;
    struct dv_watch watch;       /* in use if its function is set */
    struct dv_listener listener; /* likewise */
};

static void close_subscription(struct subscription *subscription) {
    if (subscription->watch.wake)
        dv_watches_remove(dv_replica_watches(subscription->replica), &subscription->watch);
    else
        dv_replica_unlisten(subscription->replica, &subscription->listener);
    dv_replica_release(subscription->replica);
    dv_mailbox_expect(subscription->host->mailbox, -1);
    dv_callback_drop(subscription->host, &subscription->anchor);
    *subscription->owner = NULL;
    subscription->owner = NULL;
    if (!subscription->posted)
        free(subscription);
}

static void open_news(struct dv_letter *letter, bool delivered) {
    struct subscription *subscription = DV_CONTAINER(letter, struct subscription, letter);
    if (!delivered || !subscription->owner) {
        free(subscription); /* a state closes its subscriptions before its mailbox */
        return;
    }
    subscription->posted = false;
    struct dv_host *host = subscription->host;
    lua_State *L = dv_callback_push(host, subscription->anchor);
    lua_getiuservalue(L, -1, 1);
    bool is_watch = subscription->watch.wake;
    if (is_watch)
        close_subscription(subscription);
    lua_remove(L, -2);
    if (!is_watch)
        dv_push_replica_status(L, subscription->replica);
    dv_callback_run(host, !is_watch);
}

static void post_news(struct subscription *subscription) {
    if (!atomic_exchange(&subscription->posted, true))
        dv_mailbox_post(subscription->host->mailbox, &subscription->letter);
}

static void on_wake(struct dv_watch *watch) {
    post_news(DV_CONTAINER(watch, struct subscription, watch));
}

static void on_role(struct dv_listener *listener) {
    post_news(DV_CONTAINER(listener, struct subscription, listener));
}

/* Pushes the userdata. The caller starts the watch or the listener at once. */
static struct subscription *new_subscription(lua_State *L, int callback) {
    struct dv_replica *replica = dv_check_replica(L, 1);
    struct subscription **owner = dv_class_new(L, SUBSCRIPTION, sizeof *owner);
    lua_pushvalue(L, callback);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, -1);
    int anchor = luaL_ref(L, LUA_REGISTRYINDEX);
    struct subscription *subscription = *owner = dv_alloc(1, sizeof *subscription);
    subscription->letter.open = open_news;
    subscription->host = dv_host_of(L);
    subscription->replica = dv_replica_retain(replica);
    subscription->owner = owner;
    subscription->anchor = anchor;
    dv_mailbox_expect(subscription->host->mailbox, 1);
    return subscription;
}

static int subscription_close(lua_State *L) {
    struct subscription **owner = luaL_checkudata(L, 1, SUBSCRIPTION);
    if (*owner)
        close_subscription(*owner);
    return 0;
}

static int replica_watch(lua_State *L) {
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_Integer after = luaL_checkinteger(L, 3);
    luaL_argcheck(L, after >= 0, 3, "an index is not negative");
    luaL_checktype(L, 4, LUA_TFUNCTION);
    size_t count = lua_rawlen(L, 2);
    struct dv_slice *prefixes = lua_newuserdatauv(L, count * sizeof *prefixes, 0);
    for (size_t i = 0; i < count; i++) {
        bool is_string = lua_rawgeti(L, 2, (lua_Integer)i + 1) == LUA_TSTRING;
        prefixes[i] = is_string ? dv_check_slice(L, -1) : DV_SLICE("");
        luaL_argcheck(L, prefixes[i].data[0] != 0, 2, "a prefix must start with a table's byte");
        lua_pop(L, 1);
    }
    struct subscription *subscription = new_subscription(L, 4);
    subscription->watch.wake = on_wake;
    dv_watches_add(dv_replica_watches(subscription->replica), &subscription->watch, prefixes, count,
                   (uint64_t)after);
    return 1;
}

static int replica_on_role(lua_State *L) {
    luaL_checktype(L, 2, LUA_TFUNCTION);
    struct subscription *subscription = new_subscription(L, 2);
    subscription->listener.changed = on_role;
    dv_replica_listen(subscription->replica, &subscription->listener);
    return 1;
}

void dv_open_replica_events(lua_State *L) {
    static const luaL_Reg subscription_methods[] = {
        {"close", subscription_close},
        {"__close", subscription_close},
        {"__gc", subscription_close},
        {NULL, NULL},
    };
    static const luaL_Reg replica_methods[] = {
        {"submit", replica_submit},
        {"read_barrier", replica_read_barrier},
        {"watch", replica_watch},
        {"on_role", replica_on_role},
        {NULL, NULL},
    };
    dv_class_define(L, SUBSCRIPTION, subscription_methods);
    luaL_getmetatable(L, DV_REPLICA_CLASS);
    luaL_setfuncs(L, replica_methods, 0);
    lua_pop(L, 1);
}
