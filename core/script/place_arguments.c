#include "core/script/place_arguments.h"

enum { DEFAULT_MIN_PORT = 20000, DEFAULT_MAX_PORT = 32000, ANY_LENGTH = 1 << 20 };

/* Reads the value on top of the stack into `item`; for a map, its key is beneath. `keep` is the
 * index of the table that keeps arrays alive. */
typedef void item_reader(lua_State *L, int keep, void *item);

static struct dv_slice to_slice(lua_State *L, int index, const char *name) {
    if (lua_type(L, index) != LUA_TSTRING)
        luaL_error(L, "'%s' must be a string, not %s", name, luaL_typename(L, index));
    return dv_check_slice(L, index);
}

/* A field of the table on top. An empty one gives the fallback too. */
static struct dv_slice text(lua_State *L, const char *name, const char *fallback) {
    struct dv_slice value = {0};
    if (lua_getfield(L, -1, name) != LUA_TNIL)
        value = to_slice(L, -1, name);
    lua_pop(L, 1);
    return value.len > 0 ? value : dv_slice_of(fallback);
}

static int64_t clamp(lua_Integer value, int64_t least) {
    return value < least ? least : value > DV_PLACE_MAX_AMOUNT ? DV_PLACE_MAX_AMOUNT : value;
}

static int64_t amount(lua_State *L, const char *name) {
    return clamp(dv_field_integer(L, -1, name, 0), 0);
}

static uint16_t to_port(lua_State *L, lua_Integer number) {
    if (number < 0 || number > UINT16_MAX)
        luaL_error(L, "%I is not a port", number);
    return (uint16_t)number;
}

static uint16_t port(lua_State *L, const char *name, uint16_t fallback) {
    uint16_t number = to_port(L, dv_field_integer(L, -1, name, 0));
    return number ? number : fallback;
}

static uint16_t priority(lua_State *L, const char *name) {
    int64_t value = amount(L, name);
    return value < UINT16_MAX ? (uint16_t)value : UINT16_MAX;
}

static struct dv_ip ip(lua_State *L, const char *name) {
    struct dv_ip address = {0};
    const char *value = dv_field_text(L, -1, name, "");
    if (strlen(value) > DV_PLACE_MAX_IP)
        luaL_error(L, "'%s' is too long for an IP address", name);
    memcpy(address.text, value, strlen(value));
    return address;
}

static void read_amounts(lua_State *L, int64_t amounts[DV_DIMENSIONS]) {
    amounts[DV_CPU] = amount(L, "cpu");
    amounts[DV_MEMORY] = amount(L, "memory");
    amounts[DV_DISK] = amount(L, "disk");
    amounts[DV_ALLOCS] = 1;
}

/* Pushes the field, and says whether it is a table; it may also be nil. */
static bool push_table(lua_State *L, const char *name) {
    luaL_checkstack(L, 8, name);
    int type = lua_getfield(L, -1, name);
    if (type != LUA_TNIL && type != LUA_TTABLE)
        luaL_error(L, "'%s' must be a table, not %s", name, lua_typename(L, type));
    return type == LUA_TTABLE;
}

static char *new_array(lua_State *L, int keep, size_t count, size_t size) {
    static max_align_t empty;
    if (count == 0)
        return (char *)&empty;
    char *array = lua_newuserdatauv(L, count * size, 0);
    lua_rawseti(L, keep, (lua_Integer)lua_rawlen(L, keep) + 1);
    return array;
}

static void *list(lua_State *L, int keep, const char *name, size_t most, size_t *count, size_t size,
                  item_reader *read) {
    *count = push_table(L, name) ? lua_rawlen(L, -1) : 0;
    if (*count > most)
        luaL_error(L, "%I %s are over the limit of %I", (lua_Integer)*count, name,
                   (lua_Integer)most);
    char *array = new_array(L, keep, *count, size);
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        read(L, keep, array + i * size);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return array;
}

static void *map(lua_State *L, int keep, const char *name, size_t *count, size_t size,
                 item_reader *read) {
    *count = 0;
    if (push_table(L, name)) {
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
            ++*count;
    }
    char *array = new_array(L, keep, *count, size), *item = array;
    if (*count > 0) {
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), item += size)
            read(L, keep, item);
    }
    lua_pop(L, 1);
    return array;
}

#define LIST(name, most, array, count, read)                                                       \
    ((array) = list(L, keep, name, most, &(count), sizeof *(array), read))
#define MAP(name, array, count, read)                                                              \
    ((array) = map(L, keep, name, &(count), sizeof *(array), read))

#define READER(name) static void name(lua_State *L, [[maybe_unused]] int keep, void *item)

READER(read_name) {
    *(struct dv_slice *)item = to_slice(L, -1, "a name");
}

READER(read_port_number) {
    *(uint16_t *)item = to_port(L, luaL_checkinteger(L, -1));
}

READER(read_property) {
    *(struct dv_property *)item =
        (struct dv_property){to_slice(L, -2, "a property's name"), to_slice(L, -1, "a property")};
}

READER(read_address) {
    struct dv_address *address = item;
    *address = (struct dv_address){.network = text(L, "network", "default"), .ip = ip(L, "ip")};
    address->reserved = list(L, keep, "reserved_ports", ANY_LENGTH, &address->reserved_count,
                             sizeof(uint16_t), read_port_number);
}

READER(read_port) {
    *(struct dv_port *)item = (struct dv_port){ip(L, "HostIP"), port(L, "Value", 0),
                                               dv_field_boolean(L, -1, "IgnoreCollision")};
}

READER(read_port_ask) {
    *(struct dv_port_ask *)item =
        (struct dv_port_ask){text(L, "label", ""), text(L, "network", "default"),
                             port(L, "static", 0), dv_field_boolean(L, -1, "ignore_collision")};
}

READER(read_rule) {
    *(struct dv_rule *)item =
        (struct dv_rule){text(L, "LTarget", ""), text(L, "Operand", "="), text(L, "RTarget", ""),
                         clamp(dv_field_integer(L, -1, "Weight", 0), -DV_PLACE_MAX_AMOUNT)};
}

READER(read_target) {
    *(struct dv_tally *)item = (struct dv_tally){text(L, "Value", ""), amount(L, "Percent")};
}

READER(read_spread) {
    struct dv_spread *spread = item;
    *spread =
        (struct dv_spread){.attribute = text(L, "Attribute", ""), .weight = amount(L, "Weight")};
    spread->targets.list = list(L, keep, "SpreadTarget", ANY_LENGTH, &spread->targets.count,
                                sizeof(struct dv_tally), read_target);
}

READER(read_copies) {
    lua_Integer number = lua_isboolean(L, -1) ? lua_toboolean(L, -1) : luaL_checkinteger(L, -1);
    *(struct dv_tally *)item = (struct dv_tally){to_slice(L, -2, "a node's ID"), clamp(number, 0)};
}

READER(read_quota) {
    struct dv_quota *quota = item;
    *quota = (struct dv_quota){.reason = text(L, "reason", "not listed"),
                               .others = dv_field_boolean(L, -1, "others")};
    MAP("nodes", quota->nodes.list, quota->nodes.count, read_copies);
}

READER(read_bonus) {
    *(struct dv_tally *)item = (struct dv_tally){
        to_slice(L, -2, "a node's ID"), clamp(luaL_checkinteger(L, -1), -DV_PLACE_MAX_AMOUNT)};
}

READER(read_unit_name) {
    *(struct dv_unit *)item = (struct dv_unit){.name = to_slice(L, -1, "a unit's name")};
}

READER(read_unit) {
    *(struct dv_unit *)item = (struct dv_unit){text(L, "name", ""), amount(L, "cpu")};
}

READER(read_kit) {
    struct dv_kit *kit = item;
    MAP("properties", kit->properties, kit->property_count, read_property);
    LIST("units", ANY_LENGTH, kit->units, kit->unit_count, read_unit);
}

READER(read_unit_ask) {
    struct dv_unit_ask *ask = item;
    *ask = (struct dv_unit_ask){.is_device = dv_field_boolean(L, -1, "device"),
                                .count = (size_t)amount(L, "count")};
    struct dv_rules *musts = &ask->constraints, *wishes = &ask->affinities;
    LIST("constraints", DV_PLACE_MAX_RULES, musts->list, musts->count, read_rule);
    LIST("affinities", DV_PLACE_MAX_RULES, wishes->list, wishes->count, read_rule);
}

READER(read_use) {
    struct dv_use *use = item;
    *use = (struct dv_use){.priority = priority(L, "priority")};
    read_amounts(L, use->amounts);
    LIST("ports", DV_PLACE_MAX_PORTS, use->ports, use->port_count, read_port);
    LIST("units", ANY_LENGTH, use->units, use->unit_count, read_unit_name);
}

READER(read_holder) {
    struct dv_holder *holder = item;
    *holder = (struct dv_holder){.leaving = dv_field_boolean(L, -1, "leaving")};
    read_use(L, keep, &holder->use);
}

/* Leaves the table at `index` on top, and returns the index of a new one for arrays. */
static int begin(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    lua_newtable(L);
    lua_pushvalue(L, index);
    return lua_gettop(L) - 1;
}

struct dv_node dv_check_node(lua_State *L, int index) {
    int keep = begin(L, index);
    struct dv_node node = {
        .ready = dv_field_boolean(L, -1, "ready"),
        .datacenter = text(L, "datacenter", ""),
        .pool = text(L, "pool", "default"),
        .class = text(L, "class", ""),
        .min_port = port(L, "min_port", DEFAULT_MIN_PORT),
        .max_port = port(L, "max_port", DEFAULT_MAX_PORT),
    };
    read_amounts(L, node.capacity);
    int64_t max_allocs = amount(L, "max_allocs");
    node.capacity[DV_ALLOCS] = max_allocs ? max_allocs : DV_PLACE_MAX_AMOUNT;
    MAP("properties", node.properties, node.property_count, read_property);
    LIST("drivers", ANY_LENGTH, node.drivers, node.driver_count, read_name);
    LIST("addresses", ANY_LENGTH, node.addresses, node.address_count, read_address);
    LIST("cores", ANY_LENGTH, node.cores.units, node.cores.unit_count, read_unit);
    LIST("devices", ANY_LENGTH, node.devices, node.device_count, read_kit);
    return node;
}

struct dv_use dv_check_use(lua_State *L, int index) {
    int keep = begin(L, index);
    struct dv_use use;
    read_use(L, keep, &use);
    return use;
}

struct dv_holder *dv_check_holders(lua_State *L, int index, size_t *count) {
    int keep = begin(L, index);
    lua_createtable(L, 0, 1);
    lua_insert(L, -2);
    lua_setfield(L, -2, "holders");
    struct dv_holder *holders;
    LIST("holders", ANY_LENGTH, holders, *count, read_holder);
    return holders;
}

struct dv_ask dv_check_ask(lua_State *L, int index) {
    int keep = begin(L, index);
    struct dv_slice algorithm = text(L, "algorithm", "binpack");
    struct dv_ask ask = {
        .count = (size_t)amount(L, "count"),
        .desired = amount(L, "desired"),
        .pool = text(L, "pool", "default"),
        .preferred = text(L, "preferred", ""),
        .only = text(L, "only", ""),
        .priority = priority(L, "priority"),
        .evictable = priority(L, "evictable"),
        .prefer_empty = dv_slice_equal(algorithm, DV_SLICE("spread")),
    };
    if (!ask.prefer_empty && !dv_slice_equal(algorithm, DV_SLICE("binpack")))
        luaL_error(L, "unknown algorithm '%s'", algorithm.data);
    ask.desired = ask.desired ? ask.desired : (int64_t)ask.count;
    read_amounts(L, ask.amounts);
    struct dv_rules *job = &ask.constraints[DV_JOB], *group = &ask.constraints[DV_GROUP];
    LIST("job_constraints", DV_PLACE_MAX_RULES, job->list, job->count, read_rule);
    LIST("constraints", DV_PLACE_MAX_RULES, group->list, group->count, read_rule);
    LIST("affinities", DV_PLACE_MAX_RULES, ask.affinities.list, ask.affinities.count, read_rule);
    LIST("spreads", DV_PLACE_MAX_RULES, ask.spreads, ask.spread_count, read_spread);
    LIST("datacenters", DV_PLACE_MAX_RULES, ask.datacenters, ask.datacenter_count, read_name);
    LIST("drivers", ANY_LENGTH, ask.drivers, ask.driver_count, read_name);
    LIST("ports", DV_PLACE_MAX_PORTS, ask.ports, ask.port_count, read_port_ask);
    LIST("units", DV_PLACE_MAX_RULES, ask.units, ask.unit_count, read_unit_ask);
    LIST("quotas", ANY_LENGTH, ask.quotas, ask.quota_count, read_quota);
    MAP("job_on", ask.copies[DV_JOB].list, ask.copies[DV_JOB].count, read_copies);
    MAP("group_on", ask.copies[DV_GROUP].list, ask.copies[DV_GROUP].count, read_copies);
    MAP("bonus", ask.bonus.list, ask.bonus.count, read_bonus);
    MAP("penalty", ask.penalty.list, ask.penalty.count, read_copies);
    return ask;
}
