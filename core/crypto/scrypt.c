#include "core/crypto/scrypt.h"

#include "core/base/library.h"

#include <stdint.h>

enum { COST = 32768, BLOCK_SIZE = 8, LANES = 2, MOST_MEMORY = 40 << 20, KEY_SIZE = 64 };

bool dv_scrypt(struct dv_buf *out, struct dv_slice password, struct dv_slice salt,
               struct dv_error *err) {
    static int (*derive)(const char *, size_t, const char *, size_t, uint64_t, uint64_t, uint64_t,
                         uint64_t, char *, size_t);
    static const char *const files[] = {"libcrypto.so.3", "libcrypto.so.1.1", NULL};
    static const struct dv_symbol symbols[] = {{"EVP_PBE_scrypt", &derive}, {NULL, NULL}};
    static struct dv_library library = {.files = files, .symbols = symbols};
    if (!dv_library_load(&library, err))
        return false;
    if (derive(password.data, password.len, salt.data, salt.len, COST, BLOCK_SIZE, LANES,
               MOST_MEMORY, dv_buf_reserve(out, KEY_SIZE), KEY_SIZE) != 1)
        return dv_fail(err, "scrypt failed");
    out->len += KEY_SIZE;
    return true;
}
