/* metrics.h - the process's counters, gauges and timings. Thread-safe.
 * Nothing runs between calls: a series notices by itself that a span has ended. */
#pragma once
#include "core/base/slice.h"

#include <stdint.h>

enum dv_metric_kind { DV_COUNTER, DV_GAUGE, DV_TIMING };

enum {
    DV_MOST_SERIES = 10000, /* at this many, those that changed longest ago are forgotten */
    DV_RECENT_TIMINGS = 128,
};

struct dv_tally {
    int64_t count;
    double sum, squares, least, most;
};

struct dv_series {
    struct dv_slice key;
    enum dv_metric_kind kind;
    double latest;
    int64_t changed; /* on the steady clock */
    struct dv_tally ever, last_span, this_span;
    float *recent; /* of a timing: value number n is at n % DV_RECENT_TIMINGS */
};

/* The length of a span, in nanoseconds. The default is ten seconds. */
void dv_metrics_set_span(int64_t span);

/* A series keeps the kind that it was first given. */
void dv_metrics_record(enum dv_metric_kind kind, struct dv_slice key, double value, int64_t now);

void dv_metrics_forget(struct dv_slice key);

/* `visit` runs under the lock. */
void dv_metrics_each(int64_t now, void (*visit)(const struct dv_series *, void *), void *context);
