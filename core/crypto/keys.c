#include "core/crypto/keys.h"

#include "core/base/random.h"

#include <mbedtls/version.h>
#include <stdlib.h>

enum { LONGEST_KEY = 4096, SHA256_SIZE = 32 };

int dv_key_random(void *unused, unsigned char *out, size_t len) {
    (void)unused;
    dv_random(out, len);
    return 0;
}

bool dv_key_parse(mbedtls_pk_context *parsed, struct dv_slice key, struct dv_error *err) {
    const unsigned char *bytes = (const unsigned char *)key.data;
#if MBEDTLS_VERSION_MAJOR >= 3
    int status = mbedtls_pk_parse_key(parsed, bytes, key.len, NULL, 0, dv_key_random, NULL);
#else
    int status = mbedtls_pk_parse_key(parsed, bytes, key.len, NULL, 0);
#endif
    return status == 0 || dv_fail(err, "the key is not an unencrypted private RSA or ECDSA key");
}

/* mbedTLS writes DER backwards, from the end of its buffer. */
static void take_tail(struct dv_buf *out, const unsigned char der[LONGEST_KEY], int len) {
    if (len <= 0)
        abort();
    dv_buf_append(out, der + LONGEST_KEY - len, (size_t)len);
}

void dv_key_generate(struct dv_buf *out) {
    unsigned char der[LONGEST_KEY];
    mbedtls_pk_context key;
    mbedtls_pk_init(&key);
    if (mbedtls_pk_setup(&key, mbedtls_pk_info_from_type(MBEDTLS_PK_ECKEY)) != 0 ||
        mbedtls_ecp_gen_key(MBEDTLS_ECP_DP_SECP256R1, mbedtls_pk_ec(key), dv_key_random, NULL) != 0)
        abort();
    take_tail(out, der, mbedtls_pk_write_key_der(&key, der, sizeof der));
    mbedtls_pk_free(&key);
}

void dv_key_generate_rsa(struct dv_buf *out) {
    enum { BITS = 2048, EXPONENT = 65537 };
    unsigned char der[LONGEST_KEY];
    mbedtls_pk_context key;
    mbedtls_pk_init(&key);
    if (mbedtls_pk_setup(&key, mbedtls_pk_info_from_type(MBEDTLS_PK_RSA)) != 0 ||
        mbedtls_rsa_gen_key(mbedtls_pk_rsa(key), dv_key_random, NULL, BITS, EXPONENT) != 0)
        abort();
    take_tail(out, der, mbedtls_pk_write_key_der(&key, der, sizeof der));
    mbedtls_pk_free(&key);
}

bool dv_key_public(struct dv_buf *out, struct dv_slice key, struct dv_error *err) {
    unsigned char der[LONGEST_KEY];
    mbedtls_pk_context parsed;
    mbedtls_pk_init(&parsed);
    bool ok = dv_key_parse(&parsed, key, err);
    if (ok)
        take_tail(out, der, mbedtls_pk_write_pubkey_der(&parsed, der, sizeof der));
    mbedtls_pk_free(&parsed);
    return ok;
}

static bool sign(struct dv_buf *out, mbedtls_pk_context *key, struct dv_slice data) {
    unsigned char hash[SHA256_SIZE];
    unsigned char *into = (unsigned char *)dv_buf_reserve(out, MBEDTLS_PK_SIGNATURE_MAX_SIZE);
    size_t len = 0;
    if (mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), (const unsigned char *)data.data,
                   data.len, hash) != 0)
        return false;
#if MBEDTLS_VERSION_MAJOR >= 3
    int status = mbedtls_pk_sign(key, MBEDTLS_MD_SHA256, hash, sizeof hash, into,
                                 MBEDTLS_PK_SIGNATURE_MAX_SIZE, &len, dv_key_random, NULL);
#else
    int status =
        mbedtls_pk_sign(key, MBEDTLS_MD_SHA256, hash, sizeof hash, into, &len, dv_key_random, NULL);
#endif
    out->len += len;
    return status == 0;
}

bool dv_key_sign(struct dv_buf *out, struct dv_slice key, struct dv_slice data,
                 struct dv_error *err) {
    mbedtls_pk_context parsed;
    mbedtls_pk_init(&parsed);
    bool ok = dv_key_parse(&parsed, key, err) &&
              (sign(out, &parsed, data) || dv_fail(err, "the key cannot sign"));
    mbedtls_pk_free(&parsed);
    return ok;
}
