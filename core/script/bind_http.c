/* core.http: the HTTP/1 message reader. */
#include "core/net/http.h"
#include "core/script/host.h"

#include <limits.h>

#define READER "core.HttpReader"

static int http_reader(lua_State *L) {
    int responses =
        luaL_checkoption(L, 1, NULL, (const char *const[]){"request", "response", NULL});
    dv_http_init(dv_class_new(L, READER, sizeof(struct dv_http_reader)), !responses);
    return 1;
}

static struct dv_slice take_part(struct dv_slice *rest) {
    struct dv_slice part = {rest->data, strnlen(rest->data, rest->len)};
    size_t used = part.len + (part.len < rest->len);
    *rest = (struct dv_slice){rest->data + used, rest->len - used};
    while (part.len && (part.data[part.len - 1] == ' ' || part.data[part.len - 1] == '\t'))
        part.len--;
    return part;
}

static void push_head(lua_State *L, const struct dv_http_reader *reader) {
    const http_parser *parser = &reader->parser;
    struct dv_slice rest = dv_buf_slice(&reader->head);
    lua_createtable(L, 0, 16); /* with room for what a server adds */
    dv_push_slice(L, take_part(&rest));
    lua_setfield(L, -2, "target");
    if (parser->type == HTTP_REQUEST) {
        lua_pushstring(L, http_method_str(parser->method));
        lua_setfield(L, -2, "method");
    } else {
        lua_pushinteger(L, parser->status_code);
        lua_setfield(L, -2, "status");
    }
    lua_pushboolean(L, http_should_keep_alive(parser) && !parser->upgrade && parser->http_minor);
    lua_setfield(L, -2, "keep_alive");
    if (parser->flags & F_CONTENTLENGTH) {
        lua_pushinteger(L, parser->content_length > LLONG_MAX ? LLONG_MAX : parser->content_length);
        lua_setfield(L, -2, "length");
    }
    lua_createtable(L, 0, 4);
    while (rest.len > 0) {
        dv_push_slice(L, take_part(&rest));
        dv_push_slice(L, take_part(&rest));
        lua_rawset(L, -3);
    }
    lua_setfield(L, -2, "headers");
}

static int reader_next(lua_State *L) {
    static const char *const names[] = {"more", "head", "body", "end", "invalid"};
    struct dv_http_reader *reader = luaL_checkudata(L, 1, READER);
    bool ended = lua_isnoneornil(L, 2);
    struct dv_slice input = ended ? DV_SLICE("") : dv_check_rest(L, 2);
    struct dv_error err;
    enum dv_http_event event = dv_http_next(reader, ended ? NULL : &input, &err);
    lua_pushstring(L, names[event]);
    lua_pushinteger(L, (lua_Integer)(lua_rawlen(L, 2) - input.len));
    if (event == DV_HTTP_HEAD)
        push_head(L, reader);
    else if (event == DV_HTTP_BODY)
        dv_push_slice(L, reader->body);
    else
        lua_pushstring(L, event == DV_HTTP_INVALID ? err.message : NULL);
    return 3;
}

static int reader_collect(lua_State *L) {
    dv_http_free(luaL_checkudata(L, 1, READER));
    return 0;
}

static int http_reason(lua_State *L) {
    lua_pushstring(L, http_status_str((enum http_status)luaL_checkinteger(L, 1)));
    return 1;
}

int luaopen_core_http(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"next", reader_next}, {"__gc", reader_collect}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"reader", http_reader}, {"reason", http_reason}, {NULL, NULL}};
    dv_class_define(L, READER, methods);
    luaL_newlib(L, functions);
    return 1;
}
