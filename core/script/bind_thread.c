/* core.thread: further Lua states, each on its own thread, and messages between them. */
#include "core/base/memory.h"
#include "core/script/tls_types.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#define THREAD "core.Thread"

/* One direction. Messages wait here until the receiver has a callback. */
struct inbox {
    struct dv_host *host; /* NULL unless listening */
    int callback;
    struct dv_letter *first, **last;
};

enum side { PARENT, CHILD };

struct link {
    pthread_mutex_t lock;
    atomic_int references;
    pthread_t thread;
    struct inbox inboxes[2];
    char *module, *argument;
    size_t argument_len;
};

struct message {
    struct dv_letter letter;
    struct link *link;
    enum side to;
    bool last;          /* the child has ended */
    struct dv_tls *tls; /* a session that changes threads with it */
    size_t len;
    char data[];
};

struct end {
    struct link *link;
    enum side side;
};

static _Thread_local struct link *own_link;

static void free_message(struct message *message) {
    if (message->tls)
        dv_tls_free(message->tls);
    free(message);
}

static void release(struct link *link) {
    if (--link->references > 0)
        return;
    for (size_t side = 0; side < 2; side++) {
        for (struct dv_letter *letter = link->inboxes[side].first, *next; letter; letter = next) {
            next = letter->next;
            free_message((struct message *)letter);
        }
    }
    pthread_mutex_destroy(&link->lock);
    free(link->module);
    free(link->argument);
    free(link);
}

static void stop_listening(struct link *link, enum side side) {
    struct inbox *inbox = &link->inboxes[side];
    pthread_mutex_lock(&link->lock);
    struct dv_host *host = inbox->host;
    inbox->host = NULL;
    pthread_mutex_unlock(&link->lock);
    if (host) {
        dv_callback_drop(host, &inbox->callback);
        dv_mailbox_expect(host->mailbox, -1);
    }
}

static void open_message(struct dv_letter *letter, bool delivered) {
    struct message *message = (struct message *)letter;
    struct inbox *inbox = &message->link->inboxes[message->to];
    struct dv_host *host = delivered ? inbox->host : NULL;
    if (host) {
        lua_State *L = dv_callback_push(host, inbox->callback);
        if (message->last) {
            stop_listening(message->link, message->to);
            lua_pushnil(L);
        } else {
            lua_pushlstring(L, message->data, message->len);
        }
        if (message->tls)
            dv_give_tls(L, message->tls);
        else
            lua_pushnil(L);
        message->tls = NULL;
        dv_callback_run(host, 2);
    }
    release(message->link);
    free_message(message);
}

/* With the lock held. */
static void post(struct inbox *inbox, struct message *message) {
    message->link->references++;
    dv_mailbox_post(inbox->host->mailbox, &message->letter);
}

static void send_message(struct link *link, enum side to, struct dv_slice bytes, bool last,
                         struct dv_tls *tls) {
    struct message *message = dv_alloc(1, sizeof *message + bytes.len);
    *message = (struct message){{open_message, NULL}, link, to, last, tls, bytes.len};
    memcpy(message->data, bytes.data, bytes.len);
    struct inbox *inbox = &link->inboxes[to];
    pthread_mutex_lock(&link->lock);
    if (inbox->host) {
        post(inbox, message);
    } else {
        *inbox->last = &message->letter;
        inbox->last = &message->letter.next;
    }
    pthread_mutex_unlock(&link->lock);
}

static void *run_child(void *argument) {
    struct link *link = own_link = argument;
    char name[16] = {0};
    const char *dot = strrchr(link->module, '.');
    strncpy(name, dot ? dot + 1 : link->module, sizeof name - 1);
    pthread_setname_np(pthread_self(), name);
    dv_host_run(link->module, &(struct dv_slice){link->argument, link->argument_len}, 1);
    send_message(link, PARENT, DV_SLICE(""), true, NULL);
    release(link);
    return NULL;
}

static struct end *check_end(lua_State *L) {
    struct end *end = luaL_checkudata(L, 1, THREAD);
    luaL_argcheck(L, end->link, 1, "the thread is closed");
    return end;
}

static int thread_send(lua_State *L) {
    struct end *end = check_end(L);
    struct dv_slice bytes = dv_check_slice(L, 2);
    struct dv_tls *tls = lua_isnoneornil(L, 3) ? NULL : dv_take_tls(L, 3);
    send_message(end->link, end->side == PARENT ? CHILD : PARENT, bytes, false, tls);
    return 0;
}

static int thread_listen(lua_State *L) {
    struct end *end = check_end(L);
    struct inbox *inbox = &end->link->inboxes[end->side];
    luaL_argcheck(L, !inbox->host, 1, "already listening");
    inbox->callback = dv_callback_keep(L, 2);
    dv_mailbox_expect(dv_host_of(L)->mailbox, 1);
    pthread_mutex_lock(&end->link->lock);
    inbox->host = dv_host_of(L);
    for (struct dv_letter *letter = inbox->first, *next; letter; letter = next) {
        next = letter->next;
        post(inbox, (struct message *)letter);
    }
    inbox->first = NULL;
    inbox->last = &inbox->first;
    pthread_mutex_unlock(&end->link->lock);
    return 0;
}

static int finish(lua_State *L, bool join) {
    struct end *end = luaL_checkudata(L, 1, THREAD);
    if (!end->link)
        return 0;
    stop_listening(end->link, end->side);
    if (end->side == PARENT && join)
        pthread_join(end->link->thread, NULL);
    else if (end->side == PARENT)
        pthread_detach(end->link->thread);
    release(end->link);
    end->link = NULL;
    return 0;
}

static int thread_join(lua_State *L) {
    return finish(L, true);
}

static int thread_collect(lua_State *L) {
    return finish(L, false);
}

static int thread_start(lua_State *L) {
    struct dv_slice module = dv_check_slice(L, 1), argument = dv_check_slice(L, 2);
    struct end *end = dv_class_new(L, THREAD, sizeof *end);
    struct link *link = dv_alloc(1, sizeof *link);
    pthread_mutex_init(&link->lock, NULL);
    link->references = 2;
    link->module = dv_copy(module.data, module.len);
    link->argument = dv_copy(argument.data, argument.len);
    link->argument_len = argument.len;
    for (size_t side = 0; side < 2; side++)
        link->inboxes[side].last = &link->inboxes[side].first;
    int code = pthread_create(&link->thread, NULL, run_child, link);
    if (code != 0) {
        link->references = 1;
        release(link);
        errno = code;
        return dv_push_errno(L, "starting a thread");
    }
    *end = (struct end){link, PARENT};
    return 1;
}

static int thread_parent(lua_State *L) {
    if (!own_link)
        return 0;
    struct end *end = dv_class_new(L, THREAD, sizeof *end);
    own_link->references++;
    *end = (struct end){own_link, CHILD};
    return 1;
}

int luaopen_core_thread(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"send", thread_send}, {"listen", thread_listen},
        {"join", thread_join}, {"__gc", thread_collect},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {{"start", thread_start}, {NULL, NULL}};
    dv_class_define(L, THREAD, methods);
    luaL_newlib(L, functions);
    if (thread_parent(L))
        lua_setfield(L, -2, "parent");
    return 1;
}
