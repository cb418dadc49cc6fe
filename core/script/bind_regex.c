/* core.regex: regular expressions in Go's syntax. */
#include "core/base/regex.h"
#include "core/script/host.h"

#include <ctype.h>
#include <stdlib.h>

static const char CLASS[] = "core.Regex";

enum { LONGEST_RESULT = 32 << 20 };

static int regex_compile(lua_State *L) {
    struct dv_slice pattern = dv_check_slice(L, 1);
    struct dv_regex **regex = dv_class_new(L, CLASS, sizeof(struct dv_regex *));
    struct dv_error err;
    *regex = dv_regex_compile(pattern, &err);
    return *regex ? 1 : dv_push_failure(L, &err);
}

static int regex_gc(lua_State *L) {
    struct dv_regex **regex = luaL_checkudata(L, 1, CLASS);
    dv_regex_free(*regex);
    *regex = NULL;
    return 0;
}

static struct dv_regex *check_regex(lua_State *L) {
    struct dv_regex *regex = *(struct dv_regex **)luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, regex, 1, "freed");
    return regex;
}

static int regex_steps(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)dv_regex_steps(check_regex(L)));
    return 1;
}

static struct dv_regex *start_search(lua_State *L) {
    struct dv_regex *regex = check_regex(L);
    dv_regex_search(regex, dv_check_slice(L, 2));
    return regex;
}

static int push_problem(lua_State *L, const char *message) {
    lua_pushnil(L);
    lua_pushstring(L, message);
    return 2;
}

static int push_no_match(lua_State *L, enum dv_regex_result result) {
    if (result == DV_REGEX_NOT_UTF8)
        return push_problem(L, "the text is not UTF-8");
    if (result == DV_REGEX_TOO_COSTLY)
        return push_problem(L, "the pattern takes too many steps to match");
    lua_pushboolean(L, false);
    return 1;
}

static int regex_match(lua_State *L) {
    struct dv_regex *regex = start_search(L);
    enum dv_regex_result result = dv_regex_next(regex);
    if (result != DV_REGEX_MATCH)
        return push_no_match(L, result);
    lua_newtable(L);
    for (size_t group = 0; group < dv_regex_group_count(regex); group++) {
        dv_push_slice(L, dv_regex_group(regex, group));
        lua_rawseti(L, -2, (lua_Integer)group);
    }
    return 1;
}

static struct dv_slice group_called(const struct dv_regex *regex, const char *name, size_t len) {
    char text[64] = {0};
    memcpy(text, name, len < sizeof text ? len : 0);
    bool numbered = strspn(text, "0123456789") == len && (len == 1 || text[0] != '0');
    size_t group = numbered ? strtoul(text, NULL, 10) : dv_regex_group_named(regex, text);
    return numbered || group ? dv_regex_group(regex, group) : (struct dv_slice){0};
}

/* `template` is a Lua string, so a NUL follows it. */
static void expand(struct dv_buf *out, const struct dv_regex *regex, struct dv_slice template) {
    for (const char *at = template.data, *end = at + template.len;
         at < end && out->len <= LONGEST_RESULT;) {
        bool braces = at[0] == '$' && at[1] == '{';
        const char *name = at + 1 + braces;
        size_t len = 0;
        while (*at == '$' && (isalnum((unsigned char)name[len]) || name[len] == '_'))
            len++;
        if (len && (!braces || name[len] == '}')) {
            struct dv_slice group = group_called(regex, name, len);
            dv_buf_append(out, group.data, group.len);
            at = name + len + braces;
        } else {
            dv_buf_byte(out, *at);
            at += at[0] == '$' && at[1] == '$' ? 2 : 1;
        }
    }
}

static int regex_replace(lua_State *L) {
    struct dv_regex *regex = start_search(L);
    struct dv_slice text = dv_check_slice(L, 2), template = dv_check_slice(L, 3);
    struct dv_buf *out = dv_scratch(L, 0);
    const char *copied = text.data;
    size_t expanded = 0;
    enum dv_regex_result result;
    while ((result = dv_regex_next(regex)) == DV_REGEX_MATCH) {
        struct dv_slice match = dv_regex_group(regex, 0);
        dv_buf_append(out, copied, (size_t)(match.data - copied));
        expand(out, regex, template);
        copied = match.data + match.len;
        expanded += template.len;
        if (out->len > LONGEST_RESULT || expanded > LONGEST_RESULT)
            return push_problem(L, "the result would be longer than 32 MiB");
    }
    if (result != DV_REGEX_END)
        return push_no_match(L, result);
    dv_buf_append(out, copied, (size_t)(text.data + text.len - copied));
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

int luaopen_core_regex(lua_State *L) {
    static const luaL_Reg methods[] = {{"match", regex_match},
                                       {"replace", regex_replace},
                                       {"steps", regex_steps},
                                       {"__gc", regex_gc},
                                       {NULL, NULL}};
    static const luaL_Reg functions[] = {{"compile", regex_compile}, {NULL, NULL}};
    dv_class_define(L, CLASS, methods);
    luaL_newlib(L, functions);
    return 1;
}
