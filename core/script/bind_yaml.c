/* core.yaml: YAML as a stream of events, from libyaml. What scalars mean is left to Lua. */
#include "core/script/host.h"

#include <yaml.h>

static const char CLASS[] = "core.YamlParser";

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
};

static int yaml_parser(lua_State *L) {
    struct dv_slice text = dv_check_slice(L, 1);
    struct reader *reader = dv_class_new(L, CLASS, sizeof *reader);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    if (!yaml_parser_initialize(&reader->parser))
        abort();
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)text.data, text.len);
    return 1;
}

static int parser_gc(lua_State *L) {
    struct reader *reader = luaL_checkudata(L, 1, CLASS);
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    return 0;
}

static int push_event(lua_State *L, const char *kind, const void *anchor, const void *tag) {
    lua_pushstring(L, kind);
    lua_pushstring(L, anchor);
    lua_pushstring(L, tag);
    return 3;
}

static int parser_next(lua_State *L) {
    struct reader *reader = luaL_checkudata(L, 1, CLASS);
    yaml_event_t *event = &reader->event;
    do {
        yaml_event_delete(event);
        if (!yaml_parser_parse(&reader->parser, event)) {
            lua_pushnil(L);
            lua_pushfstring(L, "on line %d: %s", (int)reader->parser.problem_mark.line + 1,
                            reader->parser.problem);
            return 2;
        }
    } while (event->type == YAML_STREAM_START_EVENT || event->type == YAML_DOCUMENT_START_EVENT ||
             event->type == YAML_DOCUMENT_END_EVENT);

    switch (event->type) {
    case YAML_SCALAR_EVENT:
        push_event(L, "scalar", event->data.scalar.anchor, event->data.scalar.tag);
        lua_pushlstring(L, (const char *)event->data.scalar.value, event->data.scalar.length);
        lua_pushboolean(L, event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE);
        return 5;
    case YAML_SEQUENCE_START_EVENT:
        return push_event(L, "sequence", event->data.sequence_start.anchor,
                          event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return push_event(L, "mapping", event->data.mapping_start.anchor,
                          event->data.mapping_start.tag);
    case YAML_ALIAS_EVENT:
        return push_event(L, "alias", event->data.alias.anchor, NULL);
    default:
        return push_event(L, "end", NULL, NULL);
    }
}

static int write_output(void *data, unsigned char *bytes, size_t len) {
    enum { LONGEST_OUTPUT = 32 << 20 };
    struct dv_buf *out = data;
    dv_buf_append(out, bytes, len);
    return out->len <= LONGEST_OUTPUT;
}

static bool make_event(yaml_event_t *event, struct dv_slice text) {
    yaml_scalar_style_t style = YAML_PLAIN_SCALAR_STYLE;
    switch (text.len ? text.data[0] : 0) {
    case '[':
        return yaml_sequence_start_event_initialize(event, NULL, NULL, 1, YAML_ANY_SEQUENCE_STYLE);
    case ']':
        return yaml_sequence_end_event_initialize(event);
    case '{':
        return yaml_mapping_start_event_initialize(event, NULL, NULL, 1, YAML_ANY_MAPPING_STYLE);
    case '}':
        return yaml_mapping_end_event_initialize(event);
    case '"':
        style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
        break;
    case '|':
        style = YAML_LITERAL_SCALAR_STYLE;
        break;
    case '=':
        break;
    default:
        return false;
    }
    return yaml_scalar_event_initialize(event, NULL, NULL, (const yaml_char_t *)text.data + 1,
                                        (int)text.len - 1, 1, 1, style);
}

/* Nothing here raises while the emitter holds memory. */
static int yaml_emit(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    struct dv_buf *out = dv_scratch(L, 0);
    yaml_emitter_t emitter;
    yaml_event_t event;
    if (!yaml_emitter_initialize(&emitter))
        abort();
    yaml_emitter_set_output(&emitter, write_output, out);
    yaml_emitter_set_unicode(&emitter, 1);
    bool ok = yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
              yaml_emitter_emit(&emitter, &event) &&
              yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1) &&
              yaml_emitter_emit(&emitter, &event);
    for (lua_Integer at = 1; ok && lua_rawgeti(L, 1, at) == LUA_TSTRING; at++) {
        ok = make_event(&event, dv_check_slice(L, -1)) && yaml_emitter_emit(&emitter, &event);
        lua_pop(L, 1);
    }
    ok = ok && yaml_document_end_event_initialize(&event, 1) && yaml_emitter_emit(&emitter, &event);
    yaml_emitter_delete(&emitter);
    if (!ok) {
        lua_pushnil(L);
        lua_pushliteral(L, "the value is not UTF-8, or is longer than 32 MiB as YAML");
        return 2;
    }
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

int luaopen_core_yaml(lua_State *L) {
    static const luaL_Reg methods[] = {{"next", parser_next}, {"__gc", parser_gc}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"parser", yaml_parser}, {"emit", yaml_emit}, {NULL, NULL}};
    dv_class_define(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
