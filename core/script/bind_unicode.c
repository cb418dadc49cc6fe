/* core.unicode: normal form, case and character clusters, from utf8proc. Text must be UTF-8. */
#include "core/script/host.h"

#include <utf8proc.h>

/* Reads the character at `*at` and moves past it. */
static utf8proc_int32_t next_character(lua_State *L, struct dv_slice text, size_t *at) {
    utf8proc_int32_t code = 0;
    utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text.data + *at,
                                               (utf8proc_ssize_t)(text.len - *at), &code);
    luaL_argcheck(L, length > 0, 1, "not UTF-8");
    *at += (size_t)length;
    return code;
}

/* utf8proc orders a run of combining marks in quadratic time. No script needs a run this long. */
static bool has_overlong_run(lua_State *L, struct dv_slice text) {
    size_t run = 0;
    for (size_t at = 0; at < text.len && run <= 30;) {
        const utf8proc_property_t *about = utf8proc_get_property(next_character(L, text, &at));
        run = about->combining_class || about->category == UTF8PROC_CATEGORY_MN ? run + 1 : 0;
    }
    return run > 30;
}

static int unicode_compose(lua_State *L) {
    struct dv_slice text = dv_check_slice(L, 1);
    lua_settop(L, 1);
    if (has_overlong_run(L, text))
        return 1;
    struct dv_buf *out = dv_scratch(L, 0);
    utf8proc_uint8_t *composed = NULL;
    utf8proc_ssize_t length =
        utf8proc_map((const utf8proc_uint8_t *)text.data, (utf8proc_ssize_t)text.len, &composed,
                     UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (length < 0)
        return luaL_error(L, "%s", utf8proc_errmsg(length));
    dv_buf_append(out, composed, (size_t)length);
    free(composed);
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

static int change_case(lua_State *L, utf8proc_int32_t (*change)(utf8proc_int32_t)) {
    enum { SHARP_S = 0xDF }; /* utf8proc gives it a capital; Unicode's own table does not */
    struct dv_slice text = dv_check_slice(L, 1);
    struct dv_buf *out = dv_scratch(L, 0);
    for (size_t at = 0; at < text.len;) {
        utf8proc_int32_t code = next_character(L, text, &at);
        utf8proc_uint8_t *end = (utf8proc_uint8_t *)dv_buf_reserve(out, 4);
        out->len += (size_t)utf8proc_encode_char(code == SHARP_S ? code : change(code), end);
    }
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

static int unicode_upper(lua_State *L) {
    return change_case(L, utf8proc_toupper);
}

static int unicode_lower(lua_State *L) {
    return change_case(L, utf8proc_tolower);
}

static int unicode_title(lua_State *L) {
    return change_case(L, utf8proc_totitle);
}

static int unicode_skip_clusters(lua_State *L) {
    struct dv_slice text = dv_check_slice(L, 1);
    lua_Integer start = luaL_checkinteger(L, 2), wanted = luaL_checkinteger(L, 3), count = 0;
    luaL_argcheck(L, start >= 1 && (size_t)start <= text.len + 1, 2, "out of range");
    size_t at = (size_t)start - 1;
    utf8proc_int32_t previous = 0, state = 0;
    for (size_t after = at; at < text.len; at = after) {
        utf8proc_int32_t code = next_character(L, text, &after);
        if (count == 0 || utf8proc_grapheme_break_stateful(previous, code, &state)) {
            if (count >= wanted)
                break;
            count++;
        }
        previous = code;
    }
    lua_pushinteger(L, (lua_Integer)at + 1);
    lua_pushinteger(L, count);
    return 2;
}

static int unicode_category(lua_State *L) {
    lua_Integer code = luaL_checkinteger(L, 1);
    luaL_argcheck(L, code >= 0 && code <= 0x10FFFF, 1, "out of range");
    lua_pushstring(L, utf8proc_category_string((utf8proc_int32_t)code));
    return 1;
}

static int unicode_width(lua_State *L) {
    struct dv_slice text = dv_check_slice(L, 1);
    lua_Integer width = 0;
    for (size_t at = 0; at < text.len;)
        width += utf8proc_charwidth(next_character(L, text, &at));
    lua_pushinteger(L, width);
    return 1;
}

int luaopen_core_unicode(lua_State *L) {
    static const luaL_Reg functions[] = {{"compose", unicode_compose},
                                         {"upper", unicode_upper},
                                         {"lower", unicode_lower},
                                         {"title", unicode_title},
                                         {"skip_clusters", unicode_skip_clusters},
                                         {"category", unicode_category},
                                         {"width", unicode_width},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
