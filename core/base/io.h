/* io.h - two system calls on descriptors, in the form that callers need. */
#pragma once
#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

/* For a blocking descriptor. False, with errno set, unless everything was written. */
static inline bool dv_write_all(int fd, const void *data, size_t len) {
    for (size_t done = 0; done < len;) {
        ssize_t written = write(fd, (const char *)data + done, len - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* Closes without disturbing errno, on the way out of a failure. */
static inline void dv_close_quietly(int fd) {
    int code = errno;
    close(fd);
    errno = code;
}
