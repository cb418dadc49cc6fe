#include "core/script/modules.h"

#include "core/base/memory.h"
#include "core/script/host.h"
#include "core/script/module_pack.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "dv_pack:\n"
        ".incbin \"" DV_MODULE_PACK "\"\n"
        ".popsection");
[[gnu::visibility("hidden")]] extern const struct dv_module_pack dv_pack;

int luaopen_cjson(lua_State *L);
int luaopen_lpeg(lua_State *L);

static const char *packed(uint32_t offset) {
    return (const char *)((uintptr_t)&dv_pack + offset);
}

void dv_modules_trim(void) {
    const struct dv_packed_module *last = &dv_pack.modules[dv_pack.count - 1];
    uintptr_t page = (uintptr_t)getpagesize();
    uintptr_t start = ((uintptr_t)&dv_pack + page - 1) / page * page;
    uintptr_t end = (uintptr_t)packed(last->code + last->code_len) / page * page;
    madvise((void *)start, end - start, MADV_DONTNEED);
}

static int compare_name(const void *name, const void *module) {
    return strcmp(name, packed(((const struct dv_packed_module *)module)->name));
}

static int load_module(lua_State *L, const struct dv_packed_module *module) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    char *code = dv_alloc(1, module->inflated_len);
    if (!inflater ||
        libdeflate_deflate_decompress(inflater, packed(module->code), module->code_len, code,
                                      module->inflated_len, NULL) != LIBDEFLATE_SUCCESS)
        abort();
    int status = luaL_loadbufferx(L, code, module->inflated_len, packed(module->name), "b");
    libdeflate_free_decompressor(inflater);
    free(code);
    return status;
}

static int search_pack(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    const struct dv_packed_module *module =
        bsearch(name, dv_pack.modules, dv_pack.count, sizeof *module, compare_name);
    if (!module) {
        lua_pushfstring(L, "no built-in module '%s'", name);
        return 1;
    }
    if (load_module(L, module) != LUA_OK)
        return lua_error(L);
    return 1;
}

static int open_names(lua_State *L) {
    lua_createtable(L, (int)dv_pack.count, 0);
    for (uint32_t i = 0; i < dv_pack.count; i++) {
        lua_pushstring(L, packed(dv_pack.modules[i].name));
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

void dv_modules_install(lua_State *L) {
#define ENTRY(name) {"core." #name, luaopen_core_##name},
    static const luaL_Reg natives[] = {DV_BINDINGS(ENTRY){"cjson", luaopen_cjson},
                                       {"lpeg", luaopen_lpeg},
                                       {"core.modules", open_names},
                                       {NULL, NULL}};
#undef ENTRY
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    luaL_setfuncs(L, natives, 0);
    lua_pop(L, 1);

    const char *tree = getenv("DROVER_LUA_DIR");
    bool from_tree = tree && *tree;
    lua_getglobal(L, "package");
    if (from_tree)
        luaL_gsub(L, "@/lua/?.lua;@/lua/?/init.lua;@/?.lua;@/?/init.lua", "@", tree);
    else
        lua_pushliteral(L, "");
    lua_setfield(L, -2, "path");

    /* Lua's own order is: preloaded, Lua files, C libraries, C libraries again. */
    lua_getfield(L, -1, "searchers");
    lua_pushnil(L);
    lua_rawseti(L, -2, 4);
    if (from_tree) {
        lua_pushnil(L);
    } else {
        lua_rawgeti(L, -1, 2);
        lua_pushcfunction(L, search_pack);
        lua_rawseti(L, -3, 2);
    }
    lua_rawseti(L, -2, 3);
    lua_pop(L, 2);
}
