/* core.accounts - reads the placer's stored records, on any thread. */
#include "core/place/account.h"
#include "core/script/host.h"

static int push_amounts(lua_State *L, struct dv_slice profile, struct dv_slice usage) {
    struct dv_account account;
    bool sound = dv_account_read(&account, profile, usage);
    dv_account_free(&account);
    luaL_argcheck(L, sound, 1, "it is not a record of the placer's");
    const int64_t *amounts = profile.len > 0 ? account.profile.capacity : account.used;
    lua_pushinteger(L, amounts[DV_CPU]);
    lua_pushinteger(L, amounts[DV_MEMORY]);
    lua_pushinteger(L, amounts[DV_DISK]);
    lua_pushinteger(L, amounts[DV_ALLOCS]);
    return 4;
}

static int accounts_capacity(lua_State *L) {
    return push_amounts(L, dv_check_slice(L, 1), (struct dv_slice){0});
}

static int accounts_used(lua_State *L) {
    return push_amounts(L, (struct dv_slice){0}, dv_check_slice(L, 1));
}

int luaopen_core_accounts(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"capacity", accounts_capacity},
        {"used", accounts_used},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}
