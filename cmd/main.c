/* The entry point: everything else is the Lua module cmd.main, or a worker of the client. */
#include "core/base/memory.h"
#include "core/script/host.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv) {
    /* With a standard descriptor closed, a data file could take its place and receive the log. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return 1;
    signal(SIGPIPE, SIG_IGN);

    size_t count = argc > 0 ? (size_t)argc - 1 : 0;
    struct dv_slice *arguments = dv_alloc(count, sizeof *arguments);
    for (size_t i = 0; i < count; i++)
        arguments[i] = dv_slice_of(argv[i + 1]);
    bool is_worker = count == 1 && dv_slice_equal(arguments[0], DV_SLICE("--staging-worker"));
    int status = dv_host_run(is_worker ? "client.staging.worker" : "cmd.main", arguments, count);
    free(arguments);
    /* The pool's threads hold state of libjwt's crypto library, so they end before that does. */
    uv_library_shutdown();
    return status;
}
