/* core.crypto: digests, password hashes, RSA, tokens, and the encodings that go with them. */
#include "core/codec/scalars.h"
#include "core/crypto/cbc.h"
#include "core/crypto/crypto.h"
#include "core/crypto/gcm.h"
#include "core/crypto/jwt.h"
#include "core/script/host.h"

#include <mbedtls/md.h>

#define HASHER "core.Hasher"

static int push_output(lua_State *L, const struct dv_buf *out) {
    dv_push_slice(L, dv_buf_slice(out));
    return 1;
}

/* Text from a user, for which a NUL is a failure and not a bug. NULL after filling `err`. */
static const char *user_text(lua_State *L, int index, struct dv_error *err) {
    struct dv_slice text = dv_check_slice(L, index);
    if (strlen(text.data) == text.len)
        return text.data;
    dv_fail(err, "the text holds a NUL");
    return NULL;
}

static int crypto_digest(lua_State *L) {
    static const char *const names[] = {
        [DV_MD5] = "md5", [DV_SHA1] = "sha1", [DV_SHA256] = "sha256", [DV_SHA512] = "sha512", NULL};
    struct dv_buf *out = dv_scratch(L, 0);
    dv_digest(out, (enum dv_digest)luaL_checkoption(L, 1, NULL, names), dv_check_slice(L, 2));
    return push_output(L, out);
}

static int crypto_hmac_sha256(lua_State *L) {
    struct dv_slice key = dv_check_slice(L, 1), data = dv_check_slice(L, 2);
    unsigned char digest[32];
    if (mbedtls_md_hmac(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256),
                        (const unsigned char *)key.data, key.len, (const unsigned char *)data.data,
                        data.len, digest) != 0)
        return luaL_error(L, "not enough memory");
    lua_pushlstring(L, (const char *)digest, sizeof digest);
    return 1;
}

static int crypto_hasher(lua_State *L) {
    static const char *const names[] = {"md5", "sha1", "sha256", "sha512", NULL};
    static const mbedtls_md_type_t types[] = {MBEDTLS_MD_MD5, MBEDTLS_MD_SHA1, MBEDTLS_MD_SHA256,
                                              MBEDTLS_MD_SHA512};
    const mbedtls_md_info_t *kind =
        mbedtls_md_info_from_type(types[luaL_checkoption(L, 1, NULL, names)]);
    mbedtls_md_context_t *hasher = dv_class_new(L, HASHER, sizeof *hasher);
    if (mbedtls_md_setup(hasher, kind, 0) != 0 || mbedtls_md_starts(hasher) != 0)
        return luaL_error(L, "not enough memory");
    lua_pushinteger(L, mbedtls_md_get_size(kind));
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static int hasher_add(lua_State *L) {
    struct dv_slice data = dv_check_slice(L, 2);
    mbedtls_md_update(luaL_checkudata(L, 1, HASHER), (const unsigned char *)data.data, data.len);
    return 0;
}

static int hasher_finish(lua_State *L) {
    unsigned char digest[MBEDTLS_MD_MAX_SIZE];
    mbedtls_md_finish(luaL_checkudata(L, 1, HASHER), digest);
    lua_getiuservalue(L, 1, 1);
    lua_pushlstring(L, (const char *)digest, (size_t)lua_tointeger(L, -1));
    return 1;
}

static int hasher_collect(lua_State *L) {
    mbedtls_md_free(luaL_checkudata(L, 1, HASHER));
    return 0;
}

static int crypto_hex(lua_State *L) {
    struct dv_slice bytes = dv_check_slice(L, 1);
    struct dv_buf *out = dv_scratch(L, 0);
    for (size_t at = 0; at < bytes.len; at++)
        dv_buf_printf(out, "%02x", (unsigned char)bytes.data[at]);
    return push_output(L, out);
}

static int crypto_to_base64(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    dv_base64_encode(out, dv_check_slice(L, 1));
    return push_output(L, out);
}

static int crypto_from_base64(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    if (dv_base64_decode(out, dv_check_slice(L, 1), &err))
        return push_output(L, out);
    dv_fail(&err, "the text is not valid base64");
    return dv_push_failure(L, &err);
}

static int crypto_bcrypt(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    const char *password = user_text(L, 1, &err);
    bool ok = password && dv_bcrypt(out, password, (unsigned)luaL_checkinteger(L, 2), &err);
    return ok ? push_output(L, out) : dv_push_failure(L, &err);
}

static int crypto_rsa_decrypt(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    const char *key = user_text(L, 2, &err);
    bool ok = key && dv_rsa_decrypt(out, dv_check_slice(L, 1), key, &err);
    return ok ? push_output(L, out) : dv_push_failure(L, &err);
}

static int run_gcm(lua_State *L, __typeof__(dv_gcm_seal) *run) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    bool ok = run(out, dv_check_slice(L, 1), dv_check_slice(L, 2), dv_check_slice(L, 3), &err);
    return ok ? push_output(L, out) : dv_push_failure(L, &err);
}

static int crypto_seal(lua_State *L) {
    return run_gcm(L, dv_gcm_seal);
}

static int crypto_unseal(lua_State *L) {
    return run_gcm(L, dv_gcm_open);
}

static int crypto_cbc(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    bool ok = dv_cbc(out, dv_check_slice(L, 1), dv_check_slice(L, 2), dv_check_slice(L, 3),
                     lua_toboolean(L, 4), &err);
    return ok ? push_output(L, out) : dv_push_failure(L, &err);
}

static struct dv_jwt_key check_key(lua_State *L) {
    return (struct dv_jwt_key){dv_check_text(L, 2), dv_check_slice(L, 3)};
}

static int crypto_jwt_sign(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    bool ok = dv_jwt_sign(out, dv_check_text(L, 1), check_key(L), luaL_optstring(L, 4, NULL), &err);
    return ok ? push_output(L, out) : dv_push_failure(L, &err);
}

static int crypto_jwt_verify(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    const char *token = user_text(L, 1, &err);
    bool ok = token && dv_jwt_verify(out, token, check_key(L), &err);
    return ok ? push_output(L, out) : dv_push_failure(L, &err);
}

static int crypto_jwt_key_id(lua_State *L) {
    struct dv_buf *out = dv_scratch(L, 0);
    struct dv_error err;
    const char *token = user_text(L, 1, &err);
    bool ok = token && dv_jwt_key_id(out, token, &err);
    return ok ? push_output(L, out) : dv_push_failure(L, &err);
}

int luaopen_core_crypto(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"digest", crypto_digest},
        {"hmac_sha256", crypto_hmac_sha256},
        {"hasher", crypto_hasher},
        {"hex", crypto_hex},
        {"to_base64", crypto_to_base64},
        {"from_base64", crypto_from_base64},
        {"bcrypt", crypto_bcrypt},
        {"rsa_decrypt", crypto_rsa_decrypt},
        {"seal", crypto_seal},
        {"unseal", crypto_unseal},
        {"cbc", crypto_cbc},
        {"jwt_sign", crypto_jwt_sign},
        {"jwt_verify", crypto_jwt_verify},
        {"jwt_key_id", crypto_jwt_key_id},
        {NULL, NULL},
    };
    static const luaL_Reg hasher[] = {
        {"add", hasher_add}, {"finish", hasher_finish}, {"__gc", hasher_collect}, {NULL, NULL}};
    dv_class_define(L, HASHER, hasher);
    luaL_newlib(L, functions);
    return 1;
}
