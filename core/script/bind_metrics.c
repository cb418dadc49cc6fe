/* core.metrics: the process's counters, gauges and timings. */
#include "core/base/clock.h"
#include "core/base/metrics.h"
#include "core/script/host.h"

static int record(lua_State *L, enum dv_metric_kind kind) {
    dv_metrics_record(kind, dv_check_slice(L, 1), luaL_optnumber(L, 2, 1), dv_clock_steady());
    return 0;
}

static int metrics_count(lua_State *L) {
    return record(L, DV_COUNTER);
}

static int metrics_gauge(lua_State *L) {
    return record(L, DV_GAUGE);
}

static int metrics_sample(lua_State *L) {
    return record(L, DV_TIMING);
}

static int metrics_since(lua_State *L) {
    int64_t now = dv_clock_steady();
    double elapsed = (double)(now - luaL_checkinteger(L, 2)) / (double)DV_MILLISECOND;
    dv_metrics_record(DV_TIMING, dv_check_slice(L, 1), elapsed, now);
    return 0;
}

static int metrics_forget(lua_State *L) {
    dv_metrics_forget(dv_check_slice(L, 1));
    return 0;
}

static int metrics_set_span(lua_State *L) {
    lua_Integer span = luaL_checkinteger(L, 1);
    luaL_argcheck(L, span > 0, 1, "a span is longer than nothing");
    dv_metrics_set_span(span);
    return 0;
}

static void pack_string(struct dv_buf *out, const void *data, size_t len) {
    dv_buf_append(out, &len, sizeof len);
    dv_buf_append(out, data, len);
}

static void pack_series(const struct dv_series *series, void *out) {
    int64_t kept = series->ever.count < DV_RECENT_TIMINGS ? series->ever.count : DV_RECENT_TIMINGS;
    dv_buf_byte(out, (int)series->kind);
    pack_string(out, series->key.data, series->key.len);
    dv_buf_append(out, &series->latest, sizeof series->latest);
    dv_buf_append(out, &series->changed, sizeof series->changed);
    dv_buf_append(out, &series->ever, sizeof series->ever);
    dv_buf_append(out, &series->last_span, sizeof series->last_span);
    dv_buf_append(out, &series->this_span, sizeof series->this_span);
    pack_string(out, series->recent, series->recent ? (size_t)kept * sizeof(float) : 0);
}

static int metrics_read(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    dv_metrics_each(dv_clock_steady(), pack_series, out);
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

int luaopen_core_metrics(lua_State *L) {
    static const luaL_Reg functions[] = {{"count", metrics_count},   {"gauge", metrics_gauge},
                                         {"sample", metrics_sample}, {"since", metrics_since},
                                         {"forget", metrics_forget}, {"set_span", metrics_set_span},
                                         {"read", metrics_read},     {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
