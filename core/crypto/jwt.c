#include "core/crypto/jwt.h"

#include "core/base/library.h"

#include <jwt.h>
#include <stdlib.h>

enum { LONGEST_TOKEN = 65536, LONGEST_KEY = 65536 };

#define FUNCTIONS(X)                                                                               \
    X(jwt_new)                                                                                     \
    X(jwt_free)                                                                                    \
    X(jwt_decode)                                                                                  \
    X(jwt_encode_str)                                                                              \
    X(jwt_add_grants_json)                                                                         \
    X(jwt_get_grants_json)                                                                         \
    X(jwt_add_headers_json)                                                                        \
    X(jwt_get_header)                                                                              \
    X(jwt_set_alg)                                                                                 \
    X(jwt_get_alg)                                                                                 \
    X(jwt_str_alg)
#define DECLARE(name) __typeof__(name) *(name);
#define SYMBOL(name) {#name, &lib.name},

static struct { FUNCTIONS(DECLARE) } lib;

static bool load(struct dv_error *err) {
    static const char *const files[] = {"libjwt.so.0",        "libjwt.so.2",        "libjwt.so.1",
                                        "libjwt-gnutls.so.0", "libjwt-gnutls.so.2", NULL};
    static const struct dv_symbol symbols[] = {FUNCTIONS(SYMBOL){NULL, NULL}};
    static struct dv_library library = {.files = files, .symbols = symbols};
    return dv_library_load(&library, err);
}

/* Given an empty key, libjwt checks no signature and reports success. */
static bool prepare(struct dv_jwt_key key, jwt_alg_t *algorithm, struct dv_error *err) {
    if (key.bytes.len == 0 || key.bytes.len > LONGEST_KEY)
        return dv_fail(err, "the key is empty or too long");
    if (!load(err))
        return false;
    *algorithm = lib.jwt_str_alg(key.algorithm);
    if (*algorithm == JWT_ALG_NONE || *algorithm == JWT_ALG_INVAL)
        return dv_fail(err, "unsupported signing algorithm");
    return true;
}

static bool take_text(struct dv_buf *out, char *text) {
    bool present = text != NULL;
    if (present)
        dv_buf_text(out, text);
    free(text);
    return present;
}

static void release(jwt_t *jwt) {
    if (jwt)
        lib.jwt_free(jwt);
}

bool dv_jwt_sign(struct dv_buf *out, const char *claims, struct dv_jwt_key key, const char *headers,
                 struct dv_error *err) {
    jwt_alg_t algorithm = JWT_ALG_NONE;
    jwt_t *jwt = NULL;
    if (!prepare(key, &algorithm, err))
        return false;
    const unsigned char *bytes = (const unsigned char *)key.bytes.data;
    bool filled = lib.jwt_new(&jwt) == 0 && lib.jwt_add_grants_json(jwt, claims) == 0 &&
                  (!headers || lib.jwt_add_headers_json(jwt, headers) == 0);
    bool ok = filled && lib.jwt_set_alg(jwt, algorithm, bytes, (int)key.bytes.len) == 0 &&
              take_text(out, lib.jwt_encode_str(jwt));
    release(jwt);
    return ok || dv_fail(err, filled ? "the key does not suit the algorithm"
                                     : "the claims are not a JSON object");
}

static jwt_t *decode(const char *token, struct dv_slice key) {
    jwt_t *jwt = NULL;
    bool ok = strlen(token) <= LONGEST_TOKEN &&
              lib.jwt_decode(&jwt, token, (const unsigned char *)key.data, (int)key.len) == 0;
    return ok ? jwt : NULL;
}

/* libjwt takes the algorithm from the token, which would let a public key serve as the secret of
 * an HMAC. So the header is looked at before the key is handed over. */
static bool names_algorithm(const char *token, const char *algorithm) {
    jwt_t *unverified = decode(token, (struct dv_slice){0});
    const char *named = unverified ? lib.jwt_get_header(unverified, "alg") : NULL;
    bool same = named && strcmp(named, algorithm) == 0;
    release(unverified);
    return same;
}

bool dv_jwt_verify(struct dv_buf *out, const char *token, struct dv_jwt_key key,
                   struct dv_error *err) {
    jwt_alg_t algorithm = JWT_ALG_NONE;
    if (!prepare(key, &algorithm, err))
        return false;
    jwt_t *jwt = names_algorithm(token, key.algorithm) ? decode(token, key.bytes) : NULL;
    bool ok = jwt && lib.jwt_get_alg(jwt) == algorithm &&
              take_text(out, lib.jwt_get_grants_json(jwt, NULL));
    release(jwt);
    return ok || dv_fail(err, "the token is malformed, or was not signed with this key");
}

bool dv_jwt_key_id(struct dv_buf *out, const char *token, struct dv_error *err) {
    if (!load(err))
        return false;
    jwt_t *jwt = decode(token, (struct dv_slice){0});
    const char *key_id = jwt ? lib.jwt_get_header(jwt, "kid") : NULL;
    if (key_id)
        dv_buf_text(out, key_id);
    release(jwt);
    return key_id || dv_fail(err, "the token is malformed, or names no key");
}
