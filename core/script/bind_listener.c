/* core.listener: sockets that accept connections. It is not libuv's, which loops for ever when no
 * descriptor is left and another thread has taken its spare one. */
#include "core/base/memory.h"
#include "core/net/local.h"
#include "core/script/host.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define LISTENER "core.Listener"

struct listener {
    uv_poll_t poll;
    int fd, callback;
};

static int push_errno(lua_State *L) {
    char text[128];
    int status = uv_translate_sys_error(errno);
    lua_pushnil(L);
    lua_pushstring(L, uv_strerror_r(status, text, sizeof text));
    return 2;
}

/* With the userdata on top of the stack. It closes `fd` if that is not `bound`, or cannot listen.
 */
static int finish_opening(lua_State *L, int fd, bool bound) {
    if (!bound || listen(fd, SOMAXCONN) != 0) {
        int saved = errno;
        if (fd >= 0)
            close(fd);
        errno = saved;
        return push_errno(L);
    }
    struct listener *listener = dv_alloc(1, sizeof *listener);
    int status = uv_poll_init(&dv_host_of(L)->loop, &listener->poll, fd);
    if (status != 0) {
        free(listener);
        close(fd);
        errno = -status;
        return push_errno(L);
    }
    listener->fd = fd;
    listener->callback = LUA_NOREF;
    *(struct listener **)lua_touserdata(L, -1) = listener;
    return 1;
}

/* Connections inherit this, and so a peer that has vanished is noticed. */
static bool keep_alive(int fd) {
    enum { SILENT_SECONDS = 60 };
    return setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int)) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){SILENT_SECONDS}, sizeof(int)) == 0;
}

static int listener_tcp(lua_State *L) {
    const char *ip = dv_check_text(L, 1);
    int port = (int)luaL_checkinteger(L, 2);
    dv_class_new(L, LISTENER, sizeof(struct listener *));
    struct sockaddr_storage address;
    bool v6 = strchr(ip, ':');
    if ((v6 ? uv_ip6_addr(ip, port, (struct sockaddr_in6 *)&address)
            : uv_ip4_addr(ip, port, (struct sockaddr_in *)&address)) != 0) {
        errno = EINVAL;
        return push_errno(L);
    }
    int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                 (!v6 || setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) == 0) &&
                 keep_alive(fd) && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    return finish_opening(L, fd, bound);
}

static int listener_within(lua_State *L) {
    int directory = (int)luaL_checkinteger(L, 1);
    const char *name = dv_check_text(L, 2);
    mode_t mode = (mode_t)luaL_checkinteger(L, 3);
    uid_t owner = (uid_t)luaL_optinteger(L, 4, -1);
    dv_class_new(L, LISTENER, sizeof(struct listener *));
    int fd = dv_local_bind(directory, name, mode, owner);
    return finish_opening(L, fd, fd >= 0);
}

static struct listener *check_listener(lua_State *L) {
    struct listener **owner = luaL_checkudata(L, 1, LISTENER);
    luaL_argcheck(L, *owner, 1, "the listener is closed");
    return *owner;
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    dv_callback_push(poll->loop->data, ((struct listener *)poll)->callback);
    dv_callback_run(poll->loop->data, 0);
}

static int listener_watch(lua_State *L) {
    struct listener *listener = check_listener(L);
    uv_poll_stop(&listener->poll);
    dv_callback_drop(dv_host_of(L), &listener->callback);
    if (!lua_isnoneornil(L, 2)) {
        listener->callback = dv_callback_keep(L, 2);
        uv_poll_start(&listener->poll, UV_READABLE, on_ready);
    }
    return 0;
}

static int listener_accept(lua_State *L) {
    int fd = accept4(check_listener(L)->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return errno == EAGAIN || errno == EINTR || errno == ECONNABORTED ? 0 : push_errno(L);
    lua_pushinteger(L, fd);
    return 1;
}

static int listener_port(lua_State *L) {
    struct sockaddr_in6 address = {0}; /* the port is at the same place in the IPv4 form */
    getsockname(check_listener(L)->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    lua_pushinteger(L, address.sin6_family == AF_UNIX ? 0 : ntohs(address.sin6_port));
    return 1;
}

static void release(uv_handle_t *handle) {
    free(handle);
}

static int listener_close(lua_State *L) {
    struct listener **owner = luaL_checkudata(L, 1, LISTENER), *listener = *owner;
    if (listener) {
        *owner = NULL;
        dv_callback_drop(dv_host_of(L), &listener->callback);
        uv_close((uv_handle_t *)&listener->poll, release);
        close(listener->fd);
    }
    return 0;
}

int luaopen_core_listener(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"watch", listener_watch}, {"accept", listener_accept}, {"port", listener_port},
        {"close", listener_close}, {"__gc", listener_close},    {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"tcp", listener_tcp}, {"within", listener_within}, {NULL, NULL}};
    dv_class_define(L, LISTENER, methods);
    luaL_newlib(L, functions);
    return 1;
}
