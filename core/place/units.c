#include "core/place/units.h"

#include "core/place/quantity.h"
#include "core/place/text.h"

#include <math.h>

#define TARGET_IDS DV_SLICE("${device.ids}")

struct stored_kit {
    struct dv_profile profile; /* only its properties */
    struct dv_slice units;
};

void dv_kits_write(struct dv_buf *out, const struct dv_kit *kits, size_t count) {
    struct dv_buf part = {0};
    for (const struct dv_kit *kit = kits; kit < kits + count; kit++) {
        part.len = 0;
        dv_properties_write(&part, kit->properties, kit->property_count);
        dv_put_bytes(out, dv_buf_slice(&part));
        part.len = 0;
        for (size_t i = 0; i < kit->unit_count; i++) {
            dv_put_bytes(&part, kit->units[i].name);
            dv_put_uint(&part, (uint64_t)kit->units[i].cpu);
        }
        dv_put_bytes(out, dv_buf_slice(&part));
    }
    dv_buf_free(&part);
}

static bool next_kit(struct dv_reader *in, struct stored_kit *kit) {
    if (in->rest.len == 0)
        return false;
    kit->profile.properties = dv_take_bytes(in);
    kit->units = dv_take_bytes(in);
    return !in->failed;
}

static bool next_unit(struct dv_reader *in, struct dv_unit *unit) {
    if (in->rest.len == 0)
        return false;
    unit->name = dv_take_bytes(in);
    unit->cpu = (int64_t)dv_take_at_most(in, DV_PLACE_MAX_AMOUNT);
    return !in->failed;
}

static bool holds(const struct stored_kit *kit, const struct dv_rule *rule) {
    return dv_quantity_holds(rule->operand, dv_profile_resolve(&kit->profile, rule->left),
                             dv_profile_resolve(&kit->profile, rule->right));
}

static bool kit_matches(const struct stored_kit *kit, const struct dv_unit_ask *wanted) {
    for (size_t i = 0; i < wanted->constraints.count; i++) {
        if (!holds(kit, &wanted->constraints.list[i]))
            return false;
    }
    return true;
}

/* A constraint that the kit's IDs contain some also narrows the choice to those. */
static bool unit_matches(const struct dv_unit *unit, const struct dv_unit_ask *wanted) {
    const char *mark = memrchr(unit->name.data, '\0', unit->name.len);
    struct dv_slice id =
        dv_slice_after(unit->name, mark ? (size_t)(mark + 1 - unit->name.data) : 0);
    for (size_t i = 0; i < wanted->constraints.count; i++) {
        const struct dv_rule *rule = &wanted->constraints.list[i];
        if (dv_slice_equal(rule->left, TARGET_IDS) &&
            dv_slice_starts_with(rule->operand, DV_SLICE("set_contains")) &&
            !dv_quantity_holds(DV_SLICE("set_contains"), rule->right, id))
            return false;
    }
    return true;
}

static float affinity_of(const struct stored_kit *kit, const struct dv_unit_ask *wanted) {
    float sum = 0, total = 0;
    for (size_t i = 0; i < wanted->affinities.count; i++) {
        const struct dv_rule *rule = &wanted->affinities.list[i];
        total += fabsf((float)rule->weight);
        sum += holds(kit, rule) ? (float)rule->weight : 0;
    }
    return total > 0 ? sum / total : 0;
}

bool dv_kits_suit(struct dv_slice kits, const struct dv_unit_ask *wanted) {
    struct stored_kit kit;
    struct dv_unit unit;
    size_t count = 0;
    for (struct dv_reader in = {.rest = kits}; count < wanted->count && next_kit(&in, &kit);) {
        bool matches = kit_matches(&kit, wanted);
        for (struct dv_reader units = {.rest = kit.units}; matches && next_unit(&units, &unit);)
            count += unit_matches(&unit, wanted);
    }
    return count >= wanted->count;
}

float dv_kits_affinity(struct dv_slice kits, const struct dv_unit_ask *wanted) {
    struct stored_kit kit;
    float best = -1;
    for (struct dv_reader in = {.rest = kits}; next_kit(&in, &kit);)
        best = kit_matches(&kit, wanted) ? fmaxf(best, affinity_of(&kit, wanted)) : best;
    return best;
}

static bool is_chosen(const struct dv_units *chosen, struct dv_slice name) {
    for (size_t i = 0; i < chosen->count; i++) {
        if (dv_slice_equal(chosen->list[i].name, name))
            return true;
    }
    return false;
}

/* Adds all that is wanted from one kit, or says that it has too few. */
static bool take_from(const struct dv_account *account, const struct stored_kit *kit,
                      const struct dv_unit_ask *wanted, struct dv_units *chosen) {
    size_t end = chosen->count + wanted->count;
    struct dv_unit unit;
    for (struct dv_reader in = {.rest = kit->units};
         chosen->count < end && next_unit(&in, &unit);) {
        if (unit_matches(&unit, wanted) && !dv_account_holds(account, unit.name) &&
            !is_chosen(chosen, unit.name))
            dv_units_add(chosen, unit);
    }
    return chosen->count == end;
}

static bool choose(const struct dv_account *account, const struct dv_unit_ask *wanted,
                   struct dv_units *chosen) {
    struct dv_slice target = wanted->is_device ? DV_TARGET_DEVICES : DV_TARGET_CORES;
    struct stored_kit kit, best = {0};
    float highest = -INFINITY;
    size_t before = chosen->count;
    for (struct dv_reader in = {.rest = dv_profile_resolve(&account->profile, target)};
         next_kit(&in, &kit); chosen->count = before) {
        float affinity = affinity_of(&kit, wanted);
        if (affinity > highest && kit_matches(&kit, wanted) &&
            take_from(account, &kit, wanted, chosen)) {
            highest = affinity;
            best = kit;
        }
    }
    return take_from(account, &best, wanted, chosen);
}

bool dv_account_choose_units(const struct dv_account *account, const struct dv_ask *ask,
                             struct dv_units *chosen, int64_t *cpu, struct dv_error *why) {
    chosen->count = 0;
    for (size_t i = 0; i < ask->unit_count; i++) {
        if (!choose(account, &ask->units[i], chosen))
            return dv_fail(why, "%s",
                           ask->units[i].is_device ? "devices: no devices match request" : "cores");
    }
    for (size_t i = 0; i < chosen->count; i++)
        *cpu += chosen->list[i].cpu;
    return true;
}
