/* module_pack.h - the layout of the compiled Lua that the build puts inside the binary:
 * a count, that many entries in order of name, then the names and bytecode that they point to.
 * Each module is deflated alone, which halves it. libdeflate inflates twice as fast as zlib. */
#pragma once
#include <stdint.h>

struct dv_packed_module {
    uint32_t name, code, code_len; /* offsets from the start of the pack; a name ends in NUL */
    uint32_t inflated_len;
};

struct dv_module_pack {
    uint32_t count;
    struct dv_packed_module modules[];
};
