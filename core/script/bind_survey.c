/* core.survey: whether text in HCL or JSON is within limits. */
#include "core/codec/survey.h"
#include "core/script/host.h"

static int survey_exceeded(lua_State *L) {
    static const char *const names[] = {[DV_PAST_TOKENS] = "tokens",
                                        [DV_PAST_NESTING] = "nesting",
                                        [DV_PAST_ELEMENTS] = "elements"};
    struct dv_survey_limits limits = {(size_t)dv_field_integer(L, 3, "tokens", 0),
                                      (size_t)dv_field_integer(L, 3, "nesting", 0),
                                      (size_t)dv_field_integer(L, 3, "elements", 0)};
    size_t where;
    lua_pushstring(L, names[dv_survey(dv_check_slice(L, 1), lua_toboolean(L, 2), limits, &where)]);
    lua_pushinteger(L, (lua_Integer)where);
    return 2;
}

int luaopen_core_survey(lua_State *L) {
    static const luaL_Reg functions[] = {{"exceeded", survey_exceeded}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
