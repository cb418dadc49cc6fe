#include "core/base/clock.h"
#include "core/base/metrics.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

struct search {
    struct dv_slice key;
    struct dv_series found;
    int all;
};

static void note(const struct dv_series *series, void *context) {
    struct search *search = context;
    search->all++;
    if (dv_slice_equal(series->key, search->key))
        search->found = *series;
}

static struct search find(const char *key, int64_t now) {
    struct search search = {.key = dv_slice_of(key)};
    dv_metrics_each(now, note, &search);
    return search;
}

static void spans_end_without_a_timer(void **state) {
    (void)state;
    dv_metrics_record(DV_TIMING, DV_SLICE("t"), 5, 11 * DV_SECOND);
    dv_metrics_record(DV_TIMING, DV_SLICE("t"), 3, 19 * DV_SECOND);
    assert_int_equal(find("t", 19 * DV_SECOND).found.this_span.count, 2);
    struct dv_tally ended = find("t", 20 * DV_SECOND).found.last_span;
    assert_true(ended.count == 2 && ended.sum == 8 && ended.least == 3 && ended.most == 5);
    struct dv_series idle = find("t", 30 * DV_SECOND).found;
    assert_true(idle.last_span.count == 0 && idle.ever.count == 2 && idle.recent[1] == 3);
    dv_metrics_forget(DV_SLICE("t"));
    assert_int_equal(find("t", 30 * DV_SECOND).all, 0);
}

static void the_stalest_series_make_room(void **state) {
    (void)state;
    for (int number = 0; number < 3 * DV_MOST_SERIES; number++) {
        char key[16];
        snprintf(key, sizeof key, "%d", number);
        dv_metrics_record(DV_COUNTER, dv_slice_of(key), 1, number);
        dv_metrics_record(DV_COUNTER, DV_SLICE("busy"), 1, number);
    }
    struct search busy = find("busy", 0);
    assert_int_equal(busy.found.ever.count, 3 * DV_MOST_SERIES);
    assert_in_range(busy.all, DV_MOST_SERIES / 4, DV_MOST_SERIES);
    assert_int_equal(find("0", 0).found.ever.count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(spans_end_without_a_timer),
                                       cmocka_unit_test(the_stalest_series_make_room)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
