/* tls_types.h - what other bindings may do with the sessions of core.tls. */
#pragma once
#include "core/net/tls.h"
#include "core/script/host.h"

/* Takes the session at `index` away from Lua. The caller frees it. */
struct dv_tls *dv_take_tls(lua_State *L, int index);

/* The reverse, in any state: pushes a session that Lua then owns. */
void dv_give_tls(lua_State *L, struct dv_tls *tls);
