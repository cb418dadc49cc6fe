/* core.protobuf: Lua tables as proto3 messages, through protobuf-c, which is loaded on first use.
 * Descriptors are built from declarations at run time, so there is no generated code. */
#include "core/base/library.h"
#include "core/script/host.h"

#include <protobuf-c/protobuf-c.h>

#define TYPE "core.Message"
#define UNPACKED "core.UnpackedMessage"

enum { MOST_FIELDS = 16 };

#define FUNCTIONS(X)                                                                               \
    X(protobuf_c_message_pack_to_buffer)                                                           \
    X(protobuf_c_message_unpack)                                                                   \
    X(protobuf_c_message_free_unpacked)
#define DECLARE(name) __typeof__(name) *(name);
#define SYMBOL(name) {#name, &lib.name},

static struct { FUNCTIONS(DECLARE) } lib;

/* Its user value, the declaration, keeps the names and the nested types alive. */
struct type {
    ProtobufCMessageDescriptor descriptor;
    ProtobufCFieldDescriptor fields[MOST_FIELDS];
    ProtobufCIntRange ranges[MOST_FIELDS + 1];
};

/* The layout of every message: a slot for each field, whose value may point to `count` items. */
struct message {
    ProtobufCMessage base;
    struct slot {
        size_t count;
        union {
            int64_t integer;
            ProtobufCBinaryData bytes;
            void *pointer;
        } value;
    } slots[];
};

struct sink {
    ProtobufCBuffer base;
    struct dv_buf *out;
};

/* From the table on top of the stack. */
static ProtobufCFieldDescriptor declare_field(lua_State *L, unsigned position) {
    size_t slot = sizeof(struct message) + position * sizeof(struct slot);
    bool repeated = dv_field_boolean(L, -1, "repeated");
    ProtobufCFieldDescriptor field = {
        .name = dv_field_text(L, -1, "name", ""),
        .id = (uint32_t)dv_field_integer(L, -1, "number", 0),
        .label = repeated ? PROTOBUF_C_LABEL_REPEATED : PROTOBUF_C_LABEL_NONE,
        .quantifier_offset = repeated ? (unsigned)slot : 0,
        .offset = (unsigned)(slot + offsetof(struct slot, value)),
    };
    static const char *const names[] = {"int", "bool", "string", NULL};
    static const ProtobufCType types[] = {PROTOBUF_C_TYPE_INT64, PROTOBUF_C_TYPE_BOOL,
                                          PROTOBUF_C_TYPE_BYTES};
    lua_getfield(L, -1, "type");
    field.descriptor = luaL_testudata(L, -1, TYPE);
    field.type =
        field.descriptor ? PROTOBUF_C_TYPE_MESSAGE : types[luaL_checkoption(L, -1, NULL, names)];
    lua_pop(L, 1);
    return field;
}

static int protobuf_message(lua_State *L) {
    static const char *const files[] = {"libprotobuf-c.so.1", NULL};
    static const struct dv_symbol symbols[] = {FUNCTIONS(SYMBOL){NULL, NULL}};
    static struct dv_library library = {.files = files, .symbols = symbols};
    luaL_checktype(L, 1, LUA_TTABLE);
    luaL_argcheck(L, lua_rawlen(L, 1) <= MOST_FIELDS, 1, "too many fields");
    struct dv_error err;
    if (!dv_library_load(&library, &err))
        return dv_push_failure(L, &err);

    unsigned count = (unsigned)lua_rawlen(L, 1);
    struct type *type = dv_class_new(L, TYPE, sizeof *type);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    for (unsigned at = 0; at < count; at++) {
        luaL_argcheck(L, lua_rawgeti(L, 1, at + 1) == LUA_TTABLE, 1, "a field is a table");
        type->fields[at] = declare_field(L, at);
        lua_pop(L, 1);
        luaL_argcheck(L, type->fields[at].id > (at ? type->fields[at - 1].id : 0), 1,
                      "field numbers must rise");
        type->ranges[at] = (ProtobufCIntRange){(int)type->fields[at].id, at};
    }
    type->ranges[count].orig_index = count;
    type->descriptor = (ProtobufCMessageDescriptor){
        .magic = PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC,
        .name = "message",
        .sizeof_message = sizeof(struct message) + count * sizeof(struct slot),
        .n_fields = count,
        .fields = type->fields,
        .n_field_ranges = count,
        .field_ranges = type->ranges,
    };
    return 1;
}

static size_t item_size(const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_BYTES   ? sizeof(ProtobufCBinaryData)
           : field->type == PROTOBUF_C_TYPE_BOOL  ? sizeof(protobuf_c_boolean)
           : field->type == PROTOBUF_C_TYPE_INT64 ? sizeof(int64_t)
                                                  : sizeof(void *);
}

/* While packing, the table at this index owns all the memory, so that an error leaks none. */
enum { ARENA = 3 };

static void *allocate(lua_State *L, size_t size) {
    void *memory = memset(lua_newuserdatauv(L, size, 0), 0, size);
    lua_rawseti(L, ARENA, (lua_Integer)lua_rawlen(L, ARENA) + 1);
    return memory;
}

static struct message *build(lua_State *L, const ProtobufCMessageDescriptor *descriptor);

static void expect(lua_State *L, const ProtobufCFieldDescriptor *field, int type) {
    if (lua_type(L, -1) != type)
        luaL_error(L, "%s cannot be a %s", field->name, luaL_typename(L, -1));
}

/* From the value on top of the stack. */
static void build_item(lua_State *L, const ProtobufCFieldDescriptor *field, void *item) {
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        ProtobufCBinaryData *bytes = item;
        expect(L, field, LUA_TSTRING);
        bytes->data = (uint8_t *)lua_tolstring(L, -1, &bytes->len);
    } else if (field->type == PROTOBUF_C_TYPE_BOOL) {
        *(protobuf_c_boolean *)item = lua_toboolean(L, -1);
    } else if (field->type == PROTOBUF_C_TYPE_INT64) {
        *(int64_t *)item = luaL_checkinteger(L, -1);
    } else {
        expect(L, field, LUA_TTABLE);
        *(void **)item = build(L, field->descriptor);
    }
}

static struct message *build(lua_State *L, const ProtobufCMessageDescriptor *descriptor) {
    luaL_checkstack(L, 4, NULL);
    struct message *message = allocate(L, descriptor->sizeof_message);
    message->base.descriptor = descriptor;
    for (unsigned at = 0; at < descriptor->n_fields; at++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[at];
        struct slot *slot = &message->slots[at];
        lua_pushstring(L, field->name);
        bool given = lua_rawget(L, -2) != LUA_TNIL;
        if (given && field->label == PROTOBUF_C_LABEL_REPEATED) {
            expect(L, field, LUA_TTABLE);
            slot->count = lua_rawlen(L, -1);
            slot->value.pointer = allocate(L, slot->count * item_size(field));
        } else if (given) {
            build_item(L, field, &slot->value);
        }
        for (size_t item = 0; item < slot->count; item++) {
            lua_rawgeti(L, -1, (lua_Integer)item + 1);
            build_item(L, field, (char *)slot->value.pointer + item * item_size(field));
            lua_pop(L, 1);
        }
        lua_pop(L, 1);
    }
    return message;
}

static void append(ProtobufCBuffer *buffer, size_t len, const uint8_t *bytes) {
    dv_buf_append(((struct sink *)buffer)->out, bytes, len);
}

static int type_pack(lua_State *L) {
    struct type *type = luaL_checkudata(L, 1, TYPE);
    luaL_checktype(L, 2, LUA_TTABLE);
    lua_settop(L, 2);
    lua_newtable(L);
    lua_pushvalue(L, 2);
    struct message *message = build(L, &type->descriptor);
    struct sink sink = {.base.append = append, .out = dv_scratch(L, 0)};
    lib.protobuf_c_message_pack_to_buffer(&message->base, &sink.base);
    dv_push_slice(L, dv_buf_slice(sink.out));
    return 1;
}

static void push_message(lua_State *L, const struct message *message);

static void push_item(lua_State *L, const ProtobufCFieldDescriptor *field, const void *item) {
    const ProtobufCBinaryData *bytes = item;
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        lua_pushlstring(L, (const char *)bytes->data, bytes->len);
    else if (field->type == PROTOBUF_C_TYPE_BOOL)
        lua_pushboolean(L, *(const protobuf_c_boolean *)item);
    else if (field->type == PROTOBUF_C_TYPE_INT64)
        lua_pushinteger(L, *(const int64_t *)item);
    else if (*(void *const *)item)
        push_message(L, *(void *const *)item);
    else
        lua_pushnil(L);
}

static void push_message(lua_State *L, const struct message *message) {
    luaL_checkstack(L, 4, NULL);
    lua_newtable(L);
    for (unsigned at = 0; at < message->base.descriptor->n_fields; at++) {
        const ProtobufCFieldDescriptor *field = &message->base.descriptor->fields[at];
        const struct slot *slot = &message->slots[at];
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            lua_newtable(L);
        else
            push_item(L, field, &slot->value);
        for (size_t item = 0; item < slot->count; item++) {
            push_item(L, field, (const char *)slot->value.pointer + item * item_size(field));
            lua_rawseti(L, -2, (lua_Integer)item + 1);
        }
        lua_setfield(L, -2, field->name);
    }
}

static int type_unpack(lua_State *L) {
    struct type *type = luaL_checkudata(L, 1, TYPE);
    struct dv_slice bytes = dv_check_slice(L, 2);
    void **held = dv_class_new(L, UNPACKED, sizeof *held);
    lua_toclose(L, -1);
    *held = lib.protobuf_c_message_unpack(&type->descriptor, NULL, bytes.len,
                                          (const uint8_t *)bytes.data);
    if (*held)
        push_message(L, *held);
    else
        lua_pushnil(L);
    return 1;
}

static int unpacked_close(lua_State *L) {
    void **held = luaL_checkudata(L, 1, UNPACKED);
    lib.protobuf_c_message_free_unpacked(*held, NULL);
    *held = NULL;
    return 0;
}

int luaopen_core_protobuf(lua_State *L) {
    static const luaL_Reg methods[] = {{"pack", type_pack}, {"unpack", type_unpack}, {NULL, NULL}};
    static const luaL_Reg unpacked[] = {{"__close", unpacked_close}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"message", protobuf_message}, {NULL, NULL}};
    dv_class_define(L, TYPE, methods);
    dv_class_define(L, UNPACKED, unpacked);
    luaL_newlib(L, functions);
    return 1;
}
