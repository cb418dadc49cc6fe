/* core.assets: the files of the web interface, which the build compresses into the binary. */
#include "core/script/host.h"
#include "core/script/module_pack.h"

#include <stdlib.h>

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "dv_assets:\n"
        ".incbin \"" DV_ASSET_PACK "\"\n"
        ".popsection");
[[gnu::visibility("hidden")]] extern const struct dv_module_pack dv_assets;

static const char *packed(uint32_t offset) {
    return (const char *)((uintptr_t)&dv_assets + offset);
}

static int compare_name(const void *name, const void *entry) {
    return strcmp(name, packed(((const struct dv_packed_module *)entry)->name));
}

static int assets_read(lua_State *L) {
    const struct dv_packed_module *entry = bsearch(dv_check_text(L, 1), dv_assets.modules,
                                                   dv_assets.count, sizeof *entry, compare_name);
    if (!entry)
        return 0;
    lua_pushlstring(L, packed(entry->code), entry->code_len);
    return 1;
}

int luaopen_core_assets(lua_State *L) {
    static const luaL_Reg functions[] = {{"read", assets_read}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
