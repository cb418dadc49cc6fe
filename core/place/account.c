#include "core/place/account.h"

#include "core/base/memory.h"

const char *const dv_dimension_names[DV_DIMENSIONS] = {"max allocation exceeded", "cpu", "memory",
                                                       "disk"};

struct dv_slice dv_node_key(struct dv_key *key, uint8_t table, struct dv_slice id) {
    size_t len = id.len < DV_MAX_KEY ? id.len : DV_MAX_KEY;
    key->bytes[0] = (char)table;
    memcpy(key->bytes + 1, id.data, len);
    return (struct dv_slice){key->bytes, len + 1};
}

static struct dv_held_ports *find_held(const struct dv_account *account, const struct dv_ip *ip) {
    for (size_t i = 0; i < account->held_count; i++) {
        if (strcmp(account->held[i].ip.text, ip->text) == 0)
            return &account->held[i];
    }
    return NULL;
}

static struct dv_held_ports *add_held(struct dv_account *account) {
    account->held = dv_resize(account->held, account->held_count + 1, sizeof *account->held);
    return memset(&account->held[account->held_count++], 0, sizeof *account->held);
}

static struct dv_tier *tier_of(struct dv_account *account, uint16_t priority) {
    for (size_t i = 0; i < account->tier_count; i++) {
        if (account->tiers[i].priority == priority)
            return &account->tiers[i];
    }
    account->tiers = dv_resize(account->tiers, account->tier_count + 1, sizeof *account->tiers);
    account->tiers[account->tier_count] = (struct dv_tier){.priority = priority};
    return &account->tiers[account->tier_count++];
}

/* A tier that is left with no allocations goes. */
static void reduce(struct dv_account *account, struct dv_tier *tier, const int64_t *amounts) {
    bool last = amounts[DV_ALLOCS] >= tier->used[DV_ALLOCS];
    for (int i = 0; i < DV_DIMENSIONS; i++) {
        int64_t less = last || amounts[i] > tier->used[i] ? tier->used[i] : amounts[i];
        account->used[i] -= less;
        tier->used[i] -= less;
    }
    if (last)
        *tier = account->tiers[--account->tier_count];
}

static void hold_unit(struct dv_account *account, struct dv_slice name, uint16_t priority) {
    account->units = dv_resize(account->units, account->unit_count + 1, sizeof *account->units);
    account->units[account->unit_count++] = (struct dv_held_unit){name, priority};
}

static bool read_usage(struct dv_account *account, struct dv_reader *in) {
    dv_take_at_most(in, DV_PLACE_FORMAT);
    for (size_t left = dv_take_at_most(in, in->rest.len); left > 0; left--) {
        struct dv_tier *tier = tier_of(account, dv_take_at_most(in, UINT16_MAX));
        for (int i = 0; i < DV_DIMENSIONS; i++) {
            tier->used[i] = (int64_t)dv_take_at_most(in, INT64_MAX / 2 - account->used[i]);
            account->used[i] += tier->used[i];
        }
    }
    for (size_t left = dv_take_at_most(in, in->rest.len); left > 0; left--) {
        struct dv_slice name = dv_take_bytes(in);
        hold_unit(account, name, dv_take_at_most(in, UINT16_MAX));
    }
    while (in->rest.len > 0 && !in->failed) {
        struct dv_held_ports *held = add_held(account);
        dv_take_text(in, held->ip.text, sizeof held->ip.text);
        held->count = dv_take_at_most(in, in->rest.len);
        held->list = dv_alloc(held->count, sizeof *held->list);
        for (size_t i = 0; i < held->count; i++) {
            held->list[i].number = dv_take_at_most(in, UINT16_MAX);
            held->list[i].priority = dv_take_at_most(in, UINT16_MAX);
        }
    }
    return !in->failed;
}

bool dv_account_read(struct dv_account *account, struct dv_slice profile, struct dv_slice usage) {
    *account = (struct dv_account){0};
    return (profile.len == 0 || dv_profile_read(profile, &account->profile)) &&
           (usage.len == 0 || read_usage(account, &(struct dv_reader){.rest = usage}));
}

bool dv_account_load(struct dv_account *account, struct dv_view *view, uint8_t table,
                     struct dv_slice id) {
    struct dv_key key;
    struct dv_slice profile;
    struct dv_reader usage = {0};
    *account = (struct dv_account){0};
    if (!dv_view_get(view, dv_node_key(&key, table, id), &profile))
        return false;
    if (dv_profile_read(profile, &account->profile) &&
        (!dv_view_get(view, dv_node_key(&key, table + 1, id), &usage.rest) ||
         read_usage(account, &usage)))
        return true;
    view->failure = MDB_CORRUPTED;
    return false;
}

void dv_account_write(const struct dv_account *account, struct dv_buf *out) {
    dv_put_uint(out, DV_PLACE_FORMAT);
    dv_put_uint(out, account->tier_count);
    for (size_t i = 0; i < account->tier_count; i++) {
        dv_put_uint(out, account->tiers[i].priority);
        for (int j = 0; j < DV_DIMENSIONS; j++)
            dv_put_uint(out, (uint64_t)account->tiers[i].used[j]);
    }
    dv_put_uint(out, account->unit_count);
    for (size_t i = 0; i < account->unit_count; i++) {
        dv_put_bytes(out, account->units[i].name);
        dv_put_uint(out, account->units[i].priority);
    }
    for (size_t i = 0; i < account->held_count; i++) {
        const struct dv_held_ports *held = &account->held[i];
        if (held->count == 0)
            continue;
        dv_put_text(out, held->ip.text);
        dv_put_uint(out, held->count);
        for (size_t j = 0; j < held->count; j++) {
            dv_put_uint(out, held->list[j].number);
            dv_put_uint(out, held->list[j].priority);
        }
    }
}

void dv_account_save(const struct dv_account *account, struct dv_txn *txn, uint8_t table,
                     struct dv_slice id) {
    struct dv_key key;
    struct dv_buf out = {0};
    dv_account_write(account, &out);
    dv_txn_put(txn, dv_node_key(&key, table + 1, id), dv_buf_slice(&out));
    dv_buf_free(&out);
}

void dv_account_free(struct dv_account *account) {
    for (size_t i = 0; i < account->held_count; i++)
        free(account->held[i].list);
    free(account->held);
    free(account->tiers);
    free(account->units);
}

void dv_account_take(struct dv_account *account, const struct dv_use *use) {
    struct dv_tier *tier = tier_of(account, use->priority);
    for (int i = 0; i < DV_DIMENSIONS; i++) {
        account->used[i] += use->amounts[i];
        tier->used[i] += use->amounts[i];
    }
    for (size_t i = 0; i < use->unit_count; i++)
        hold_unit(account, use->units[i].name, use->priority);
    for (size_t i = 0; i < use->port_count; i++) {
        struct dv_held_ports *held = find_held(account, &use->ports[i].ip);
        if (!held) {
            held = add_held(account);
            held->ip = use->ports[i].ip;
        }
        held->list = dv_resize(held->list, held->count + 1, sizeof *held->list);
        held->list[held->count++] = (struct dv_held_port){use->ports[i].number, use->priority};
    }
}

static struct dv_held_unit *find_unit(const struct dv_account *account, struct dv_slice name) {
    for (size_t i = 0; i < account->unit_count; i++) {
        if (dv_slice_equal(account->units[i].name, name))
            return &account->units[i];
    }
    return NULL;
}

bool dv_account_holds(const struct dv_account *account, struct dv_slice unit) {
    return find_unit(account, unit) != NULL;
}

void dv_account_give(struct dv_account *account, const struct dv_use *use) {
    reduce(account, tier_of(account, use->priority), use->amounts);
    for (size_t i = 0; i < use->unit_count; i++) {
        struct dv_held_unit *unit = find_unit(account, use->units[i].name);
        if (unit)
            *unit = account->units[--account->unit_count];
    }
    for (size_t i = 0; i < use->port_count; i++) {
        struct dv_held_ports *held = find_held(account, &use->ports[i].ip);
        for (size_t j = 0; held && j < held->count; j++) {
            if (held->list[j].number == use->ports[i].number &&
                held->list[j].priority == use->priority) {
                held->list[j] = held->list[--held->count];
                break;
            }
        }
    }
}

int dv_account_lowest(const struct dv_account *account) {
    int lowest = DV_NO_PRIORITY;
    for (size_t i = 0; i < account->tier_count; i++)
        lowest = account->tiers[i].priority < lowest ? account->tiers[i].priority : lowest;
    return lowest;
}

void dv_account_drop(struct dv_account *account, uint16_t priority) {
    struct dv_tier *tier = tier_of(account, priority), whole = *tier;
    reduce(account, tier, whole.used);
    for (size_t i = account->unit_count; i-- > 0;) {
        if (account->units[i].priority == priority)
            account->units[i] = account->units[--account->unit_count];
    }
    for (size_t i = 0; i < account->held_count; i++) {
        struct dv_held_ports *held = &account->held[i];
        for (size_t j = held->count; j-- > 0;) {
            if (held->list[j].priority == priority)
                held->list[j] = held->list[--held->count];
        }
    }
}

void dv_units_add(struct dv_units *units, struct dv_unit unit) {
    if (units->count == units->capacity) {
        units->capacity = units->capacity * 2 + 4;
        units->list = dv_resize(units->list, units->capacity, sizeof *units->list);
    }
    units->list[units->count++] = unit;
}

struct port_set {
    uint64_t words[(UINT16_MAX + 1) / 64];
};

static void add_port(struct port_set *set, uint16_t number) {
    set->words[number / 64] |= UINT64_C(1) << number % 64;
}

static bool has_port(const struct port_set *set, uint16_t number) {
    return set->words[number / 64] >> number % 64 & 1;
}

/* What is reserved or held on an address, or is among the `count` ports in `also`. */
static void find_taken(struct port_set *taken, const struct dv_account *account,
                       const struct dv_ip *ip, const struct dv_port *also, size_t count) {
    *taken = (struct port_set){0};
    struct dv_stored_address address;
    for (struct dv_reader in = {.rest = account->profile.addresses};
         dv_profile_next_address(&in, &address);) {
        while (address.reserved.rest.len > 0 && !address.reserved.failed &&
               strcmp(address.ip.text, ip->text) == 0)
            add_port(taken, (uint16_t)dv_take_uint(&address.reserved));
    }
    const struct dv_held_ports *held = find_held(account, ip);
    for (size_t i = 0; held && i < held->count; i++)
        add_port(taken, held->list[i].number);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(also[i].ip.text, ip->text) == 0)
            add_port(taken, also[i].number);
    }
}

bool dv_account_fits(const struct dv_account *account, const struct dv_use *use,
                     struct dv_error *why) {
    for (size_t i = 0; i < use->port_count; i++) {
        const struct dv_port *port = &use->ports[i];
        struct port_set taken;
        find_taken(&taken, account, &port->ip, use->ports, i);
        if (!port->shared && has_port(&taken, port->number))
            return dv_fail(why, "network: port collision");
    }
    for (size_t i = 0; i < use->unit_count; i++) {
        if (dv_account_holds(account, use->units[i].name))
            return dv_fail(why, "a core or a device is in use");
    }
    for (int i = 0; i < DV_DIMENSIONS; i++) {
        if (account->used[i] + use->amounts[i] > account->profile.capacity[i])
            return dv_fail(why, "%s", dv_dimension_names[i]);
    }
    return true;
}

/* 0 if the whole range is taken. */
static uint16_t find_free(const struct port_set *taken, const struct dv_profile *profile,
                          uint64_t random) {
    int span = profile->max_port - profile->min_port + 1;
    for (int i = 0; i < span; i++) {
        uint16_t number = profile->min_port + (random + (uint64_t)i) % (uint64_t)span;
        if (!has_port(taken, number))
            return number;
    }
    return 0;
}

static bool choose_port(const struct dv_account *account, const struct dv_ask *ask, size_t which,
                        uint64_t random, struct dv_port *ports) {
    const struct dv_port_ask *wanted = &ask->ports[which];
    struct dv_slice network = dv_profile_resolve(&account->profile, wanted->network);
    struct dv_stored_address address;
    for (struct dv_reader in = {.rest = account->profile.addresses};
         dv_profile_next_address(&in, &address);) {
        if (!dv_slice_equal(address.network, network))
            continue;
        struct port_set taken;
        find_taken(&taken, account, &address.ip, ports, ask->port_count);
        uint16_t number =
            wanted->number ? wanted->number : find_free(&taken, &account->profile, random);
        if (number && (wanted->shared || !has_port(&taken, number))) {
            ports[which] = (struct dv_port){address.ip, number, wanted->shared};
            return true;
        }
    }
    return false;
}

bool dv_account_choose_ports(const struct dv_account *account, const struct dv_ask *ask,
                             uint64_t random, struct dv_port *ports, struct dv_error *why) {
    memset(ports, 0, ask->port_count * sizeof *ports);
    /* Static ports go first, so that no dynamic one takes their place. */
    for (size_t i = 0; i < ask->port_count; i++) {
        const struct dv_port_ask *port = &ask->ports[i];
        if (port->number && !choose_port(account, ask, i, 0, ports))
            return dv_fail(why, "network: reserved port collision %.*s=%d", (int)port->label.len,
                           port->label.data, port->number);
    }
    for (size_t i = 0; i < ask->port_count; i++) {
        if (!ask->ports[i].number && !choose_port(account, ask, i, random * (i + 1) >> 24, ports))
            return dv_fail(why, "network: dynamic port selection failed");
    }
    return true;
}
