/* keys.h - private keys for certificates and tokens. Keys are DER; each function appends its result
 * to `out`. Thread-safe. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

#include <mbedtls/pk.h>

/* A new key on the curve P-256, in the form of SEC 1. */
void dv_key_generate(struct dv_buf *out);

/* A new RSA key of 2,048 bits, in the form of PKCS #1. It takes up to half a second. */
void dv_key_generate_rsa(struct dv_buf *out);

/* The key's SubjectPublicKeyInfo. */
[[nodiscard]] bool dv_key_public(struct dv_buf *out, struct dv_slice key, struct dv_error *err);

/* ECDSA or PKCS #1 v1.5, whichever suits the key, over the SHA-256 of `data`. */
[[nodiscard]] bool dv_key_sign(struct dv_buf *out, struct dv_slice key, struct dv_slice data,
                               struct dv_error *err);

/* For other users of mbedTLS. `key` may also be PEM, with its terminating NUL. */
[[nodiscard]] bool dv_key_parse(mbedtls_pk_context *parsed, struct dv_slice key,
                                struct dv_error *err);
int dv_key_random(void *unused, unsigned char *out, size_t len);
