#include "core/place/profile.h"

#include "core/base/memory.h"
#include "core/place/units.h"

/* A property starts with its name, so this orders both. */
static int compare_names(const void *a, const void *b) {
    return dv_slice_compare(*(const struct dv_slice *)a, *(const struct dv_slice *)b);
}

static void put_property(struct dv_buf *out, struct dv_slice name, struct dv_slice value) {
    dv_put_bytes(out, name);
    dv_put_bytes(out, value);
}

void dv_properties_write(struct dv_buf *out, struct dv_property *properties, size_t count) {
    if (count > 1)
        qsort(properties, count, sizeof *properties, compare_names);
    for (size_t i = 0; i < count; i++)
        put_property(out, properties[i].name, properties[i].value);
}

static void put_kits(struct dv_buf *out, struct dv_slice name, const struct dv_kit *kits,
                     size_t count) {
    struct dv_buf all = {0};
    dv_kits_write(&all, kits, count);
    if (count > 0)
        put_property(out, name, dv_buf_slice(&all));
    dv_buf_free(&all);
}

static void put_addresses(struct dv_buf *out, const struct dv_node *node) {
    struct dv_buf all = {0}, ports = {0};
    for (size_t i = 0; i < node->address_count; i++) {
        const struct dv_address *address = &node->addresses[i];
        ports.len = 0;
        for (size_t j = 0; j < address->reserved_count; j++)
            dv_put_uint(&ports, address->reserved[j]);
        dv_put_bytes(&all, address->network);
        dv_put_text(&all, address->ip.text);
        dv_put_bytes(&all, dv_buf_slice(&ports));
    }
    dv_put_bytes(out, dv_buf_slice(&all));
    dv_buf_free(&all);
    dv_buf_free(&ports);
}

static void put_lists(struct dv_buf *out, const struct dv_node *node) {
    struct dv_buf list = {0};
    struct dv_slice *drivers = dv_alloc(node->driver_count, sizeof *drivers);
    for (size_t i = 0; i < node->driver_count; i++)
        drivers[i] = node->drivers[i];
    qsort(drivers, node->driver_count, sizeof *drivers, compare_names);
    for (size_t i = 0; i < node->driver_count; i++)
        dv_put_bytes(&list, drivers[i]);
    put_property(out, DV_TARGET_DRIVERS, dv_buf_slice(&list));
    list.len = 0;
    for (size_t i = 0; i < node->address_count; i++)
        dv_put_bytes(&list, node->addresses[i].network);
    put_property(out, DV_TARGET_NETWORKS, dv_buf_slice(&list));
    dv_buf_free(&list);
    free(drivers);
}

void dv_profile_write(struct dv_buf *out, struct dv_slice id, const struct dv_node *node) {
    dv_put_uint(out, DV_PLACE_FORMAT);
    dv_put_uint(out, node->ready);
    for (int i = 0; i < DV_DIMENSIONS; i++)
        dv_put_uint(out, (uint64_t)node->capacity[i]);
    dv_put_uint(out, node->min_port);
    dv_put_uint(out, node->max_port);
    put_addresses(out, node);

    put_property(out, DV_TARGET_DATACENTER, node->datacenter);
    put_property(out, DV_TARGET_POOL, node->pool);
    put_property(out, DV_TARGET_CLASS, node->class);
    put_property(out, DV_TARGET_ID, id);
    put_lists(out, node);
    put_kits(out, DV_TARGET_CORES, &node->cores, node->cores.unit_count > 0);
    put_kits(out, DV_TARGET_DEVICES, node->devices, node->device_count);
    dv_properties_write(out, node->properties, node->property_count);
}

bool dv_profile_read(struct dv_slice record, struct dv_profile *profile) {
    struct dv_reader in = {.rest = record};
    dv_take_at_most(&in, DV_PLACE_FORMAT);
    profile->ready = dv_take_at_most(&in, 1);
    for (int i = 0; i < DV_DIMENSIONS; i++)
        profile->capacity[i] = (int64_t)dv_take_at_most(&in, DV_PLACE_MAX_AMOUNT);
    profile->min_port = dv_take_at_most(&in, UINT16_MAX);
    profile->max_port = dv_take_at_most(&in, UINT16_MAX);
    profile->addresses = dv_take_bytes(&in);
    profile->properties = in.rest;
    return !in.failed;
}

bool dv_profile_next_address(struct dv_reader *in, struct dv_stored_address *address) {
    if (in->rest.len == 0)
        return false;
    address->network = dv_take_bytes(in);
    dv_take_text(in, address->ip.text, sizeof address->ip.text);
    address->reserved = (struct dv_reader){.rest = dv_take_bytes(in)};
    return !in->failed;
}

struct dv_slice dv_profile_resolve(const struct dv_profile *profile, struct dv_slice text) {
    if (!dv_is_target(text))
        return text;
    for (struct dv_reader in = {.rest = profile->properties}; in.rest.len > 0 && !in.failed;) {
        struct dv_slice name = dv_take_bytes(&in), value = dv_take_bytes(&in);
        if (dv_slice_equal(name, text))
            return value;
    }
    return (struct dv_slice){0};
}
