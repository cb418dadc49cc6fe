#include "core/crypto/cbc.h"

#include <mbedtls/aes.h>
#include <string.h>

enum { BLOCK = 16, LONGEST_KEY = 32 };

bool dv_cbc(struct dv_buf *out, struct dv_slice text, struct dv_slice key, struct dv_slice start,
            bool encrypt, struct dv_error *err) {
    if (start.len != BLOCK || text.len % BLOCK != 0)
        return dv_fail(err, "the text is not made of whole blocks");
    unsigned char chain[BLOCK];
    memcpy(chain, start.data, BLOCK);
    unsigned char *into = (unsigned char *)dv_buf_reserve(out, text.len + 1);
    __typeof__(mbedtls_aes_setkey_enc) *set_key =
        encrypt ? mbedtls_aes_setkey_enc : mbedtls_aes_setkey_dec;
    mbedtls_aes_context aes;
    mbedtls_aes_init(&aes);
    bool ok = key.len <= LONGEST_KEY &&
              set_key(&aes, (const unsigned char *)key.data, (unsigned)key.len * 8) == 0 &&
              mbedtls_aes_crypt_cbc(&aes, encrypt ? MBEDTLS_AES_ENCRYPT : MBEDTLS_AES_DECRYPT,
                                    text.len, chain, (const unsigned char *)text.data, into) == 0;
    mbedtls_aes_free(&aes);
    out->len += ok ? text.len : 0;
    return ok || dv_fail(err, "a key has 16, 24 or 32 bytes");
}
