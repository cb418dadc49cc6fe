/* place_arguments.h - the tables that core.place takes, as C structs. Each raises if the table at
 * `index` is malformed. The result borrows from it, and from values that are left on the stack. */
#pragma once
#include "core/place/place.h"
#include "core/script/host.h"

struct dv_node dv_check_node(lua_State *L, int index);
struct dv_use dv_check_use(lua_State *L, int index);
struct dv_holder *dv_check_holders(lua_State *L, int index, size_t *count);
struct dv_ask dv_check_ask(lua_State *L, int index);
