#include "core/base/random.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

void dv_random(void *out, size_t len) {
    for (char *at = out; len > 0;) {
        ssize_t got = getrandom(at, len, 0);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0) {
            perror("drover: getrandom");
            abort();
        }
        at += got;
        len -= (size_t)got;
    }
}

void dv_random_uuid(char out[DV_UUID_LENGTH]) {
    /* One system call serves many IDs, since placement makes one for each allocation. */
    static _Thread_local unsigned char pool[16 * 32];
    static _Thread_local size_t left;
    if (left == 0) {
        dv_random(pool, sizeof pool);
        left = sizeof pool;
    }
    left -= 16;
    for (size_t i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *out++ = '-';
        *out++ = "0123456789abcdef"[pool[left + i] >> 4];
        *out++ = "0123456789abcdef"[pool[left + i] & 15];
    }
}
