/* fuzz.h - the Lua modules that only the fuzzer has. */
#pragma once
#include "core/script/host.h"

int fuzz_open_probe(lua_State *L);
int fuzz_open_native(lua_State *L);

/* Passes the frames of a link to a member of three servers, as a follower or as their leader.
 * Returns how many messages there were. */
int fuzz_raft(struct dv_slice bytes, bool leading);
