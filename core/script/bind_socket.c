/* core.socket: TCP, UDP and Unix sockets, and name lookup. A socket has one callback, which is
 * told of each event by name. */
#include "core/base/memory.h"
#include "core/script/host.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET "core.Socket"
#define LOOKUP "core.Lookup"

enum { KEEPALIVE_SECONDS = 60 };

/* An open socket anchors its userdata, which holds the callback, so that only closing ends it. */
struct socket {
    union {
        uv_handle_t handle;
        uv_stream_t stream;
        uv_tcp_t tcp;
        uv_pipe_t pipe;
        uv_udp_t udp;
    };
    struct socket **owner;
    int anchor;
};

struct pending_write {
    uv_write_t request;
    char data[];
};

static void release(uv_handle_t *handle) {
    free(handle);
}

static void close_socket(struct socket *socket) {
    *socket->owner = NULL;
    socket->owner = NULL;
    dv_callback_drop(socket->handle.loop->data, &socket->anchor);
    uv_close(&socket->handle, release);
}

static lua_State *push_callback(struct socket *socket) {
    lua_State *L = dv_callback_push(socket->handle.loop->data, socket->anchor);
    lua_getiuservalue(L, -1, 1);
    lua_remove(L, -2);
    return L;
}

/* Calls back with `event` and `detail`, or with "error" if `status` is one. */
static void report(uv_stream_t *stream, int status, const char *event, struct dv_slice detail) {
    struct socket *socket = (struct socket *)stream;
    if (!socket->owner)
        return;
    char text[128];
    lua_State *L = push_callback(socket);
    lua_pushstring(L, status < 0 ? "error" : event);
    dv_push_slice(L, status < 0 ? dv_slice_of(uv_strerror_r(status, text, sizeof text)) : detail);
    dv_callback_run(stream->loop->data, 2);
}

static struct socket *new_socket(lua_State *L, uv_handle_type type, int callback) {
    luaL_checktype(L, callback, LUA_TFUNCTION);
    struct socket **owner = dv_class_new(L, SOCKET, sizeof *owner);
    lua_pushvalue(L, callback);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, -1);
    int anchor = luaL_ref(L, LUA_REGISTRYINDEX);
    struct socket *socket = *owner = dv_alloc(1, sizeof *socket);
    socket->owner = owner;
    socket->anchor = anchor;
    if (type == UV_NAMED_PIPE) {
        uv_pipe_init(&dv_host_of(L)->loop, &socket->pipe, 0);
    } else if (type == UV_UDP) {
        uv_udp_init(&dv_host_of(L)->loop, &socket->udp);
    } else {
        uv_tcp_init(&dv_host_of(L)->loop, &socket->tcp);
        uv_tcp_nodelay(&socket->tcp, 1);
    }
    return socket;
}

static struct socket *check_kind(lua_State *L, bool datagrams) {
    struct socket **owner = luaL_checkudata(L, 1, SOCKET);
    luaL_argcheck(L, *owner && ((*owner)->handle.type == UV_UDP) == datagrams, 1,
                  *owner ? "the wrong kind of socket" : "the socket is closed");
    return *owner;
}

static struct socket *check_socket(lua_State *L) {
    return check_kind(L, false);
}

static int check_descriptor(lua_State *L) {
    uv_os_fd_t fd = -1;
    uv_fileno(&check_socket(L)->handle, &fd);
    return fd;
}

static int push_failure(lua_State *L, int status) {
    char text[128];
    lua_pushnil(L);
    lua_pushstring(L, uv_strerror_r(status, text, sizeof text));
    return 2;
}

static int push_socket(lua_State *L, struct socket *socket, int status) {
    if (status == 0)
        return 1;
    close_socket(socket);
    return push_failure(L, status);
}

static int parse_address(const char *ip, int port, struct sockaddr_storage *address) {
    return strchr(ip, ':') ? uv_ip6_addr(ip, port, (struct sockaddr_in6 *)address)
                           : uv_ip4_addr(ip, port, (struct sockaddr_in *)address);
}

static int socket_adopt(lua_State *L) {
    int fd = (int)luaL_checkinteger(L, 1);
    bool local = uv_guess_handle(fd) == UV_NAMED_PIPE;
    struct socket *socket = new_socket(L, local ? UV_NAMED_PIPE : UV_TCP, 2);
    int status = local ? uv_pipe_open(&socket->pipe, fd) : uv_tcp_open(&socket->tcp, fd);
    if (status != 0)
        close(fd);
    return push_socket(L, socket, status);
}

static void on_connected(uv_connect_t *request, int status) {
    report(request->handle, status, "connected", DV_SLICE(""));
    free(request);
}

static int socket_connect(lua_State *L) {
    const char *place = dv_check_text(L, 1);
    bool local = lua_isnil(L, 2);
    struct sockaddr_storage address;
    int status = !local ? parse_address(place, (int)luaL_checkinteger(L, 2), &address)
                 : strlen(place) < sizeof((struct sockaddr_un){0}.sun_path) ? 0
                                                                            : UV_ENAMETOOLONG;
    struct socket *socket = new_socket(L, local ? UV_NAMED_PIPE : UV_TCP, 3);
    /* Or one that waits for a silent peer, as for a container's end, would never see it vanish. */
    if (!local)
        uv_tcp_keepalive(&socket->tcp, 1, KEEPALIVE_SECONDS);
    uv_connect_t *request = dv_alloc(1, sizeof *request);
    if (status == 0 && local)
        uv_pipe_connect(request, &socket->pipe, place, on_connected);
    else if (status == 0)
        status = uv_tcp_connect(request, &socket->tcp, (struct sockaddr *)&address, on_connected);
    if (status != 0)
        free(request);
    return push_socket(L, socket, status);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    static _Thread_local char shared[64 * 1024];
    (void)handle, (void)suggested;
    *buffer = uv_buf_init(shared, sizeof shared);
}

static void on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *buffer) {
    if (len > 0)
        report(stream, 0, "data", (struct dv_slice){buffer->base, (size_t)len});
    else if (len < 0)
        report(stream, len == UV_EOF ? 0 : (int)len, "end", DV_SLICE(""));
}

static int socket_reading(lua_State *L) {
    struct socket *socket = check_socket(L);
    if (lua_toboolean(L, 2))
        uv_read_start(&socket->stream, lend_buffer, on_read);
    else
        uv_read_stop(&socket->stream);
    return 0;
}

static void on_datagram(uv_udp_t *udp, ssize_t len, const uv_buf_t *buffer,
                        const struct sockaddr *sender, unsigned flags) {
    struct socket *socket = (struct socket *)udp;
    char ip[INET6_ADDRSTRLEN];
    if (len <= 0 || flags & UV_UDP_PARTIAL || !socket->owner ||
        uv_ip_name(sender, ip, sizeof ip) != 0)
        return;
    lua_State *L = push_callback(socket);
    lua_pushliteral(L, "data");
    lua_pushlstring(L, buffer->base, (size_t)len);
    lua_pushstring(L, ip);
    /* The port is at the same place in the IPv6 form. */
    lua_pushinteger(L, ntohs(((const struct sockaddr_in *)sender)->sin_port));
    dv_callback_run(udp->loop->data, 4);
}

static int socket_datagrams(lua_State *L) {
    struct sockaddr_storage address;
    int status = parse_address(dv_check_text(L, 1), (int)luaL_checkinteger(L, 2), &address);
    struct socket *socket = new_socket(L, UV_UDP, 3);
    if (status == 0)
        status = uv_udp_bind(&socket->udp, (struct sockaddr *)&address, 0);
    if (status == 0)
        status = uv_udp_recv_start(&socket->udp, lend_buffer, on_datagram);
    return push_socket(L, socket, status);
}

static int socket_send_to(lua_State *L) {
    struct socket *socket = check_kind(L, true);
    struct sockaddr_storage address;
    int status = parse_address(dv_check_text(L, 2), (int)luaL_checkinteger(L, 3), &address);
    struct dv_slice bytes = dv_check_slice(L, 4);
    if (status == 0)
        status = uv_udp_try_send(&socket->udp, &(uv_buf_t){(char *)bytes.data, bytes.len}, 1,
                                 (struct sockaddr *)&address);
    if (status < 0)
        return push_failure(L, status);
    lua_pushboolean(L, true);
    return 1;
}

static void on_written(uv_write_t *request, int status) {
    if (status < 0 || uv_stream_get_write_queue_size(request->handle) == 0)
        report(request->handle, status, "drained", DV_SLICE(""));
    free(request);
}

static int socket_write(lua_State *L) {
    struct socket *socket = check_socket(L);
    struct dv_slice first = dv_check_slice(L, 2);
    struct dv_slice second = lua_isnoneornil(L, 3) ? DV_SLICE("") : dv_check_slice(L, 3);
    uv_buf_t parts[] = {{(char *)first.data, first.len}, {(char *)second.data, second.len}};
    int status = uv_try_write(&socket->stream, parts, second.len ? 2 : 1);
    if (status < 0 && status != UV_EAGAIN)
        return push_failure(L, status);
    size_t sent = status < 0 ? 0 : (size_t)status, left = first.len + second.len - sent;
    if (left > 0) {
        struct pending_write *write = dv_resize(NULL, 1, sizeof *write + left);
        size_t of_second = left < second.len ? left : second.len, of_first = left - of_second;
        memcpy(write->data, first.data + first.len - of_first, of_first);
        memcpy(write->data + of_first, second.data + second.len - of_second, of_second);
        status = uv_write(&write->request, &socket->stream, &(uv_buf_t){write->data, left}, 1,
                          on_written);
        if (status != 0) {
            free(write);
            return push_failure(L, status);
        }
    }
    lua_pushinteger(L, (lua_Integer)uv_stream_get_write_queue_size(&socket->stream));
    return 1;
}

static void on_shut_down(uv_shutdown_t *request, int status) {
    (void)status;
    free(request);
}

static int socket_shutdown(lua_State *L) {
    struct socket *socket = check_socket(L);
    uv_shutdown_t *request = dv_alloc(1, sizeof *request);
    if (uv_shutdown(request, &socket->stream, on_shut_down) != 0)
        free(request);
    return 0;
}

static int socket_address(lua_State *L) {
    struct socket *socket = check_socket(L);
    struct sockaddr_in6 address; /* the port is at the same place in the IPv4 form */
    int len = sizeof address;
    char ip[INET6_ADDRSTRLEN];
    if (socket->handle.type != UV_TCP ||
        (lua_toboolean(L, 2) ? uv_tcp_getpeername : uv_tcp_getsockname)(
            &socket->tcp, (struct sockaddr *)&address, &len) != 0 ||
        uv_ip_name((struct sockaddr *)&address, ip, sizeof ip) != 0)
        return 0;
    lua_pushstring(L, ip);
    lua_pushinteger(L, ntohs(address.sin6_port));
    return 2;
}

static int socket_fd(lua_State *L) {
    lua_pushinteger(L, check_descriptor(L));
    return 1;
}

static int socket_salvage(lua_State *L) {
    int fd = check_descriptor(L);
    size_t most = (size_t)luaL_checkinteger(L, 2);
    char *data = dv_buf_reserve(dv_scratch(L, 0), most);
    ssize_t len = recv(fd, data, most, MSG_DONTWAIT);
    lua_pushlstring(L, data, len > 0 ? (size_t)len : 0);
    return 1;
}

static int socket_duplicate(lua_State *L) {
    int fd = fcntl(check_descriptor(L), F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return push_failure(L, uv_translate_sys_error(errno));
    lua_pushinteger(L, fd);
    return 1;
}

static int socket_close(lua_State *L) {
    struct socket **owner = luaL_checkudata(L, 1, SOCKET);
    if (*owner)
        close_socket(*owner);
    return 0;
}

/* It anchors its userdata until it is answered. */
struct lookup {
    uv_getaddrinfo_t request;
    struct lookup **owner;
    int callback, anchor;
};

static void on_resolved(uv_getaddrinfo_t *request, int status, struct addrinfo *found) {
    struct lookup *lookup = (struct lookup *)request;
    struct dv_host *host = request->loop->data;
    if (lookup->owner)
        *lookup->owner = NULL;
    lookup->owner = NULL;
    dv_callback_drop(host, &lookup->anchor);
    if (host->L) {
        lua_State *L = dv_callback_push(host, lookup->callback);
        if (status == 0)
            lua_newtable(L);
        for (const struct addrinfo *each = found; status == 0 && each; each = each->ai_next) {
            char ip[INET6_ADDRSTRLEN];
            uv_ip_name(each->ai_addr, ip, sizeof ip);
            lua_pushstring(L, ip);
            lua_rawseti(L, -2, luaL_len(L, -2) + 1);
        }
        dv_callback_run(host, status == 0 ? 1 : push_failure(L, status));
    }
    dv_callback_drop(host, &lookup->callback);
    uv_freeaddrinfo(found);
    free(lookup);
}

static int socket_resolve(lua_State *L) {
    const char *name = dv_check_text(L, 1);
    int callback = dv_callback_keep(L, 2);
    struct lookup **owner = dv_class_new(L, LOOKUP, sizeof *owner);
    struct lookup *lookup = dv_alloc(1, sizeof *lookup);
    lookup->callback = callback;
    lookup->request.loop = &dv_host_of(L)->loop;
    int status = uv_getaddrinfo(lookup->request.loop, &lookup->request, on_resolved, name, NULL,
                                &(struct addrinfo){.ai_socktype = SOCK_STREAM});
    if (status != 0) {
        dv_callback_drop(dv_host_of(L), &lookup->callback);
        free(lookup);
        return push_failure(L, status);
    }
    *owner = lookup;
    lookup->owner = owner;
    lua_pushvalue(L, -1);
    lookup->anchor = luaL_ref(L, LUA_REGISTRYINDEX);
    return 1;
}

/* The pool makes two lookups at a time, and a loop cannot end before its own are over. While the
 * resolver is silent, each that is left in the queue would add its timeout to that wait. */
static int lookup_close(lua_State *L) {
    struct lookup **owner = luaL_checkudata(L, 1, LOOKUP), *lookup = *owner;
    if (lookup) {
        *owner = NULL;
        lookup->owner = NULL;
        uv_cancel((uv_req_t *)&lookup->request); /* it fails if the lookup has begun */
    }
    return 0;
}

static int socket_is_ip(lua_State *L) {
    struct sockaddr_storage address;
    struct dv_slice text = dv_check_slice(L, 1);
    lua_pushboolean(L, strlen(text.data) == text.len && parse_address(text.data, 0, &address) == 0);
    return 1;
}

int luaopen_core_socket(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"reading", socket_reading},
        {"write", socket_write},
        {"send_to", socket_send_to},
        {"shutdown", socket_shutdown},
        {"address", socket_address},
        {"close", socket_close},
        {"fd", socket_fd},
        {"duplicate", socket_duplicate},
        {"salvage", socket_salvage},
        {"__gc", socket_close},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"connect", socket_connect}, {"datagrams", socket_datagrams}, {"resolve", socket_resolve},
        {"is_ip", socket_is_ip},     {"adopt", socket_adopt},         {NULL, NULL},
    };
    static const luaL_Reg lookup_methods[] = {
        {"close", lookup_close}, {"__gc", lookup_close}, {NULL, NULL}};
    dv_class_define(L, SOCKET, methods);
    dv_class_define(L, LOOKUP, lookup_methods);
    luaL_newlib(L, functions);
    return 1;
}
