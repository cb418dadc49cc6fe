/* clock.h - the two clocks, in nanoseconds. */
#pragma once
#include <stdint.h>
#include <time.h>

#define DV_MILLISECOND INT64_C(1000000)
#define DV_SECOND INT64_C(1000000000)

static inline int64_t dv_clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * DV_SECOND + now.tv_nsec;
}

/* Since the Unix epoch. It can jump. */
static inline int64_t dv_clock_wall(void) {
    return dv_clock_read(CLOCK_REALTIME);
}

/* For measuring intervals. */
static inline int64_t dv_clock_steady(void) {
    return dv_clock_read(CLOCK_MONOTONIC);
}
