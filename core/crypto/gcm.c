#include "core/crypto/gcm.h"

#include "core/base/random.h"

#include <mbedtls/gcm.h>

enum { NONCE = 12, TAG = 16 };

static const unsigned char *bytes(struct dv_slice slice) {
    return (const unsigned char *)slice.data;
}

static bool start(mbedtls_gcm_context *gcm, struct dv_slice key, struct dv_error *err) {
    mbedtls_gcm_init(gcm);
    return (key.len <= 32 && mbedtls_gcm_setkey(gcm, MBEDTLS_CIPHER_ID_AES, bytes(key),
                                                (unsigned)key.len * 8) == 0) ||
           dv_fail(err, "a key has 16, 24 or 32 bytes");
}

bool dv_gcm_seal(struct dv_buf *out, struct dv_slice plain, struct dv_slice key,
                 struct dv_slice context, struct dv_error *err) {
    unsigned char *nonce = (unsigned char *)dv_buf_reserve(out, NONCE + plain.len + TAG);
    dv_random(nonce, NONCE);
    mbedtls_gcm_context gcm;
    bool ok = start(&gcm, key, err) &&
              (mbedtls_gcm_crypt_and_tag(&gcm, MBEDTLS_GCM_ENCRYPT, plain.len, nonce, NONCE,
                                         bytes(context), context.len, bytes(plain), nonce + NONCE,
                                         TAG, nonce + NONCE + plain.len) == 0 ||
               dv_fail(err, "the text cannot be encrypted"));
    mbedtls_gcm_free(&gcm);
    out->len += ok ? NONCE + plain.len + TAG : 0;
    return ok;
}

bool dv_gcm_open(struct dv_buf *out, struct dv_slice sealed, struct dv_slice key,
                 struct dv_slice context, struct dv_error *err) {
    if (sealed.len < NONCE + TAG)
        return dv_fail(err, "the sealed text is too short");
    size_t len = sealed.len - NONCE - TAG;
    const unsigned char *nonce = bytes(sealed);
    unsigned char *plain = (unsigned char *)dv_buf_reserve(out, len + 1);
    mbedtls_gcm_context gcm;
    bool ok = start(&gcm, key, err) &&
              (mbedtls_gcm_auth_decrypt(&gcm, len, nonce, NONCE, bytes(context), context.len,
                                        nonce + NONCE + len, TAG, nonce + NONCE, plain) == 0 ||
               dv_fail(err, "the text was not sealed with this key, or has been changed"));
    mbedtls_gcm_free(&gcm);
    out->len += ok ? len : 0;
    return ok;
}
