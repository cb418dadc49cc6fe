/* jwt.h - signed JSON Web Tokens, through libjwt, which is loaded on first use.
 * Each function appends its result to `out`. Thread-safe. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

struct dv_jwt_key {
    const char *algorithm; /* HS, RS or ES, with 256, 384 or 512 */
    struct dv_slice bytes; /* PEM, or the secret for HS */
};

/* `claims` is a JSON object, and so are the further `headers` unless they are NULL. */
[[nodiscard]] bool dv_jwt_sign(struct dv_buf *out, const char *claims, struct dv_jwt_key key,
                               const char *headers, struct dv_error *err);

/* Gives the claims, as JSON, if the token was signed with this key and its algorithm.
 * The caller must check `exp`, `nbf`, `aud` and `iss`. */
[[nodiscard]] bool dv_jwt_verify(struct dv_buf *out, const char *token, struct dv_jwt_key key,
                                 struct dv_error *err);

/* The `kid` header, which says what key to verify with. It is not to be trusted. */
[[nodiscard]] bool dv_jwt_key_id(struct dv_buf *out, const char *token, struct dv_error *err);
