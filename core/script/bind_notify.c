/* core.notify: systemd's notification protocol. */
#include "core/script/host.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int notify_take_address(lua_State *L) {
    lua_pushstring(L, getenv("NOTIFY_SOCKET"));
    unsetenv("NOTIFY_SOCKET");
    return 1;
}

static int notify_send(lua_State *L) {
    const char *place = dv_check_text(L, 1);
    struct dv_slice message = dv_check_slice(L, 2);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t len = strlen(place);
    if (len >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return dv_push_errno(L, place);
    }
    memcpy(address.sun_path, place, len);
    if (place[0] == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return dv_push_errno(L, place);
    /* A manager that is busy gets a moment, but one that never reads must not hold the agent. */
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    ssize_t sent = sendto(fd, message.data, message.len, MSG_NOSIGNAL, (struct sockaddr *)&address,
                          (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len));
    int problem = errno;
    close(fd);
    errno = problem;
    if (sent < 0)
        return dv_push_errno(L, place);
    lua_pushboolean(L, true);
    return 1;
}

int luaopen_core_notify(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"take_address", notify_take_address}, {"send", notify_send}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
