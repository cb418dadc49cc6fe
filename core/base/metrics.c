#include "core/base/metrics.h"

#include "core/base/clock.h"
#include "core/base/map.h"
#include "core/base/memory.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dv_map all;
static int64_t span_length = 10 * DV_SECOND;

struct entry {
    struct dv_series series;
    int64_t span; /* the number of `this_span` */
    char key[];
};

static void release(struct entry *entry) {
    if (entry)
        free(entry->series.recent);
    free(entry);
}

static void forget_the_stale(void) {
    double mean = 0;
    for (size_t at = 0; at < all.capacity; at++) {
        const struct entry *entry = all.slots[at].value;
        mean += entry ? (double)entry->series.changed / (double)all.count : 0;
    }
    struct dv_map kept = {0};
    for (size_t at = 0; at < all.capacity; at++) {
        struct entry *entry = all.slots[at].value;
        if (entry && (double)entry->series.changed > mean && kept.count < DV_MOST_SERIES * 3 / 4)
            dv_map_put(&kept, entry->series.key, entry);
        else
            release(entry);
    }
    dv_map_free(&all, NULL);
    all = kept;
}

static struct entry *create(enum dv_metric_kind kind, struct dv_slice key) {
    if (all.count >= DV_MOST_SERIES)
        forget_the_stale();
    struct entry *entry = dv_alloc(1, sizeof *entry + key.len);
    memcpy(entry->key, key.data, key.len);
    entry->series = (struct dv_series){.key = {entry->key, key.len}, .kind = kind};
    if (kind == DV_TIMING)
        entry->series.recent = dv_alloc(DV_RECENT_TIMINGS, sizeof(float));
    dv_map_put(&all, entry->series.key, entry);
    return entry;
}

static void catch_up(struct entry *entry, int64_t now) {
    int64_t span = now / span_length;
    if (span <= entry->span)
        return;
    struct dv_series *series = &entry->series;
    series->last_span = span == entry->span + 1 ? series->this_span : (struct dv_tally){0};
    series->this_span = (struct dv_tally){0};
    entry->span = span;
}

static void add(struct dv_tally *tally, double value) {
    if (tally->count == 0 || value < tally->least)
        tally->least = value;
    if (tally->count == 0 || value > tally->most)
        tally->most = value;
    tally->count++;
    tally->sum += value;
    tally->squares += value * value;
}

void dv_metrics_set_span(int64_t span) {
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at < all.capacity && span != span_length; at++) {
        struct entry *entry = all.slots[at].value;
        if (entry)
            entry->span = entry->span * span_length / span;
    }
    span_length = span;
    pthread_mutex_unlock(&lock);
}

void dv_metrics_record(enum dv_metric_kind kind, struct dv_slice key, double value, int64_t now) {
    pthread_mutex_lock(&lock);
    struct entry *entry = dv_map_get(&all, key);
    entry = entry ? entry : create(kind, key);
    catch_up(entry, now);
    struct dv_series *series = &entry->series;
    if (series->recent)
        series->recent[series->ever.count % DV_RECENT_TIMINGS] = (float)value;
    series->latest = value;
    series->changed = now;
    add(&series->ever, value);
    add(&series->this_span, value);
    pthread_mutex_unlock(&lock);
}

void dv_metrics_forget(struct dv_slice key) {
    pthread_mutex_lock(&lock);
    release(dv_map_remove(&all, key));
    pthread_mutex_unlock(&lock);
}

void dv_metrics_each(int64_t now, void (*visit)(const struct dv_series *, void *), void *context) {
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at < all.capacity; at++) {
        struct entry *entry = all.slots[at].value;
        if (entry) {
            catch_up(entry, now);
            visit(&entry->series, context);
        }
    }
    pthread_mutex_unlock(&lock);
}
