/* crossing.h - copying plain data from one Lua state to another. */
#pragma once
#include <lua.h>
#include <stddef.h>

/* Pushes on `to` a copy of each value of `from`, from `first` to the top. Metatables are not
 * copied, apart from the mark of a list. What cannot be copied, or takes more than about `most`
 * bytes, raises an error in `to`; `from` never raises, but may then have more on its stack.
 * Unless it is 0, `shape` is the index of a scripting.Shape: the parts to copy of the last value.
 */
void dv_cross(lua_State *from, int first, lua_State *to, size_t most, int shape);

/* Remembers the state's mark of a list. Call it once before the state takes part. */
void dv_crossing_prepare(lua_State *L);
