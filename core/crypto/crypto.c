#include "core/crypto/crypto.h"

#include "core/base/library.h"
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/crypto/keys.h"

#include <crypt.h>
#include <mbedtls/md.h>

void dv_digest(struct dv_buf *out, enum dv_digest kind, struct dv_slice data) {
    static const mbedtls_md_type_t types[] = {[DV_MD5] = MBEDTLS_MD_MD5,
                                              [DV_SHA1] = MBEDTLS_MD_SHA1,
                                              [DV_SHA256] = MBEDTLS_MD_SHA256,
                                              [DV_SHA512] = MBEDTLS_MD_SHA512};
    const mbedtls_md_info_t *info = mbedtls_md_info_from_type(types[kind]);
    unsigned char *digest = (unsigned char *)dv_buf_reserve(out, MBEDTLS_MD_MAX_SIZE);
    if (mbedtls_md(info, (const unsigned char *)data.data, data.len, digest) != 0)
        abort();
    out->len += mbedtls_md_get_size(info);
}

bool dv_bcrypt(struct dv_buf *out, const char *password, unsigned cost, struct dv_error *err) {
    enum { LONGEST_PASSWORD = 72, SALT_BYTES = 16 };
    static __typeof__(crypt_gensalt_rn) *make_setting;
    static __typeof__(crypt_rn) *hash_password;
    static const char *const files[] = {"libcrypt.so.1", "libcrypt.so.2", NULL};
    static const struct dv_symbol symbols[] = {
        {"crypt_gensalt_rn", &make_setting}, {"crypt_rn", &hash_password}, {NULL, NULL}};
    static struct dv_library library = {.files = files, .symbols = symbols};
    if (strlen(password) > LONGEST_PASSWORD)
        return dv_fail(err, "the password is longer than %d bytes", LONGEST_PASSWORD);
    if (!dv_library_load(&library, err))
        return false;

    char salt[SALT_BYTES], setting[CRYPT_GENSALT_OUTPUT_SIZE];
    dv_random(salt, sizeof salt);
    if (!make_setting("$2a$", cost, salt, sizeof salt, setting, sizeof setting))
        return dv_fail(err, "the cost must be from 4 to 31");
    struct crypt_data *work = dv_alloc(1, sizeof *work);
    const char *hash = hash_password(password, setting, work, sizeof *work);
    if (hash)
        dv_buf_text(out, hash);
    free(work);
    return hash || dv_fail(err, "bcrypt failed");
}

static bool decrypt(struct dv_buf *out, struct dv_slice ciphertext, mbedtls_pk_context *parsed,
                    const char *key, struct dv_error *err) {
    if (!dv_key_parse(parsed, (struct dv_slice){key, strlen(key) + 1}, err) ||
        mbedtls_pk_get_type(parsed) != MBEDTLS_PK_RSA)
        return dv_fail(err, "the key is not an unencrypted private RSA key in PEM");
    size_t room = mbedtls_pk_get_len(parsed), len = 0;
    if (mbedtls_pk_decrypt(parsed, (const unsigned char *)ciphertext.data, ciphertext.len,
                           (unsigned char *)dv_buf_reserve(out, room), &len, room, dv_key_random,
                           NULL) != 0)
        return dv_fail(err, "the text was not encrypted for this key");
    out->len += len;
    return true;
}

bool dv_rsa_decrypt(struct dv_buf *out, struct dv_slice ciphertext, const char *key,
                    struct dv_error *err) {
    mbedtls_pk_context parsed;
    mbedtls_pk_init(&parsed);
    bool ok = decrypt(out, ciphertext, &parsed, key, err);
    mbedtls_pk_free(&parsed);
    return ok;
}
