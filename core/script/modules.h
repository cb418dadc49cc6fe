/* modules.h - where `require` finds things: the bindings, and the Lua inside the binary.
 * With DROVER_LUA_DIR set, Lua is read from that source tree instead. */
#pragma once
#include <lua.h>

/* Replaces the searchers of a new state. Nothing is looked for in the working directory or on
 * LUA_PATH; a script may set package.path to add its own modules. */
void dv_modules_install(lua_State *L);

/* Unmaps the pages of bytecode that loading has touched. A state copies what it loads, so they are
 * read again only if another module is required. */
void dv_modules_trim(void);
