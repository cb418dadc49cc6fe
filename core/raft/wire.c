#include "core/raft/wire.h"

#include "core/base/memory.h"

void dv_raft_encode(struct dv_buf *out, const struct dv_raft_message *message) {
    uint64_t numbers[] = {
        DV_RAFT_WIRE_FORMAT, message->kind,    message->count,      message->term,
        message->at.index,   message->at.term, message->hint.index, message->hint.term,
        message->commit,     message->round,   message->ok,         message->forced,
        message->cluster,
    };
    for (size_t i = 0; i < DV_COUNT(numbers); i++)
        dv_put_uint(out, numbers[i]);
    dv_put_text(out, message->from.text);
    dv_put_text(out, message->to.text);
    for (size_t i = 0; i < message->count; i++) {
        dv_put_uint(out, message->entries[i].term);
        dv_put_uint(out, message->entries[i].kind);
        dv_put_bytes(out, message->entries[i].data);
    }
    if (message->kind == DV_RAFT_SNAPSHOT)
        dv_raft_members_write(out, message->members);
}

/* Low enough that no sum of terms or indexes overflows. */
static uint64_t take_number(struct dv_reader *in) {
    return dv_take_at_most(in, INT64_MAX);
}

static void take_fields(struct dv_reader *in, struct dv_raft_message *message) {
    message->term = take_number(in);
    message->at.index = take_number(in);
    message->at.term = take_number(in);
    message->hint.index = take_number(in);
    message->hint.term = take_number(in);
    message->commit = take_number(in);
    message->round = take_number(in);
    message->ok = dv_take_at_most(in, 1);
    message->forced = dv_take_at_most(in, 1);
    message->cluster = dv_take_uint(in);
    dv_take_text(in, message->from.text, sizeof message->from.text);
    dv_take_text(in, message->to.text, sizeof message->to.text);
    in->failed |= message->from.text[0] == '\0';
}

struct dv_raft_message *dv_raft_decode(struct dv_slice bytes) {
    struct dv_reader in = {.rest = bytes};
    if (dv_take_uint(&in) != DV_RAFT_WIRE_FORMAT)
        return NULL;
    struct dv_raft_message fields = {.kind = dv_take_at_most(&in, DV_RAFT_TIMEOUT_NOW)};
    fields.count = dv_take_at_most(&in, DV_RAFT_WIRE_ENTRIES);
    take_fields(&in, &fields);
    if (in.failed)
        return NULL;

    size_t lists = fields.kind == DV_RAFT_SNAPSHOT;
    struct dv_raft_message *message =
        dv_alloc(1, sizeof fields + fields.count * sizeof(struct dv_raft_entry) +
                        lists * sizeof(struct dv_raft_members) + in.rest.len);
    struct dv_raft_entry *entries = (void *)(message + 1);
    struct dv_raft_members *members = (void *)(entries + fields.count);
    in.rest.data = memcpy(members + lists, in.rest.data, in.rest.len);

    *message = fields;
    message->entries = entries;
    for (size_t i = 0; i < fields.count; i++) {
        entries[i].term = take_number(&in);
        entries[i].kind = dv_take_at_most(&in, DV_RAFT_DATA);
        entries[i].data = dv_take_bytes(&in);
    }
    if (lists) {
        dv_raft_members_read(&in, members);
        message->members = members;
    }
    if (dv_took_all(&in))
        return message;
    free(message);
    return NULL;
}
