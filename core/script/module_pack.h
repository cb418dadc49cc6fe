/* module_pack.h - the layout of the compiled Lua that the build puts inside the binary:
 * a count, that many entries in order of name, then the names and bytecode that they point to. */
#pragma once
#include <stdint.h>

struct dv_packed_module {
    uint32_t name, code, code_len; /* offsets from the start of the pack; a name ends in NUL */
};

struct dv_module_pack {
    uint32_t count;
    struct dv_packed_module modules[];
};
