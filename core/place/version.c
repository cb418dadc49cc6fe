#include "core/place/version.h"

#include "core/place/text.h"

enum { MAX_SEGMENTS = 16 };

struct version {
    long long segments[MAX_SEGMENTS]; /* zero beyond `count` */
    size_t count;
    struct dv_slice prerelease;
};

static bool are_identifiers(struct dv_slice text) {
    while (text.data) {
        struct dv_slice part = dv_slice_cut(&text, '.');
        if (part.len == 0)
            return false;
        for (size_t i = 0; i < part.len; i++) {
            if (!isalnum((unsigned char)part.data[i]) && part.data[i] != '-' && part.data[i] != '~')
                return false;
        }
    }
    return true;
}

static bool parse(struct dv_slice build, struct version *version) {
    struct dv_slice text = dv_slice_cut(&build, '+');
    *version = (struct version){0};
    dv_slice_skip(&text, DV_SLICE("v"));
    do {
        if (version->count == MAX_SEGMENTS ||
            !dv_slice_take_number(&text, &version->segments[version->count++]))
            return false;
    } while (dv_slice_skip(&text, DV_SLICE(".")));
    if (text.len > 1)
        dv_slice_skip(&text, DV_SLICE("-"));
    version->prerelease = text;
    return (text.len == 0 || are_identifiers(text)) && are_identifiers(build);
}

static int compare_segments(const struct version *a, const struct version *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (a->segments[i] != b->segments[i])
            return a->segments[i] < b->segments[i] ? -1 : 1;
    }
    return 0;
}

/* As in Nomad, a missing identifier sorts before a number, but after a word. */
static int compare_identifiers(struct dv_slice a, struct dv_slice b) {
    long long x, y;
    bool a_counts = dv_slice_is_number(a, &x), b_counts = dv_slice_is_number(b, &y);
    if (a.len == 0)
        return b_counts ? -1 : 1;
    if (b.len == 0)
        return a_counts ? 1 : -1;
    if (a_counts && b_counts)
        return (x > y) - (x < y);
    return a_counts != b_counts ? b_counts - a_counts : dv_slice_compare(a, b);
}

static int compare(const struct version *a, const struct version *b) {
    struct dv_slice x = a->prerelease, y = b->prerelease;
    int order = compare_segments(a, b, MAX_SEGMENTS);
    if (order != 0 || x.len == 0 || y.len == 0)
        return order ? order : (x.len == 0) - (y.len == 0);
    while (order == 0 && (x.data || y.data))
        order = compare_identifiers(x.data ? dv_slice_cut(&x, '.') : x,
                                    y.data ? dv_slice_cut(&y, '.') : y);
    return order;
}

static bool meets(const struct version *have, struct dv_slice text, bool semver) {
    bool near = !semver && dv_slice_skip(&text, DV_SLICE("~>"));
    bool differs = !near && dv_slice_skip(&text, DV_SLICE("!="));
    bool above = !near && !differs && dv_slice_skip(&text, DV_SLICE(">"));
    bool below = !near && !differs && !above && dv_slice_skip(&text, DV_SLICE("<"));
    bool or_equal = !near && !differs && dv_slice_skip(&text, DV_SLICE("="));
    struct version want;
    if (!parse(dv_slice_trim(text), &want))
        return false;
    int order = compare(have, &want);
    if (!near && !above && !below)
        return differs == (order != 0);

    bool early = have->prerelease.len > 0, wants_early = want.prerelease.len > 0;
    if (!semver && early && (!wants_early || compare_segments(have, &want, MAX_SEGMENTS) != 0))
        return false;
    if (near)
        return early == wants_early && order >= 0 &&
               compare_segments(have, &want, want.count - 1) == 0;
    return order == 0 ? or_equal : above == (order > 0);
}

bool dv_version_meets(struct dv_slice version, struct dv_slice requirements, bool semver) {
    struct version have;
    bool ok = parse(version, &have);
    while (ok && requirements.data)
        ok = meets(&have, dv_slice_trim(dv_slice_cut(&requirements, ',')), semver);
    return ok;
}
