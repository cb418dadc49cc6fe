#include "core/net/tls.h"

#include "core/base/memory.h"
#include "core/crypto/keys.h"

#include <mbedtls/error.h>
#include <mbedtls/oid.h>
#include <mbedtls/ssl.h>
#include <mbedtls/version.h>
#include <pthread.h>
#include <stdatomic.h>

#if MBEDTLS_VERSION_MAJOR >= 3 && defined(MBEDTLS_SSL_PROTO_TLS1_3)
#define HAS_TLS13 1
#include <psa/crypto.h>
#else
#define HAS_TLS13 0
#endif

enum { RECORD_SIZE = 16384, TLS13_SUITES = 3 };

struct dv_tls_context {
    atomic_int holders;
    mbedtls_x509_crt authorities, chain;
    mbedtls_pk_context key;
    int suites[TLS13_SUITES + DV_TLS_MOST_SUITES + 1];
    mbedtls_ssl_config configs[2][2]; /* by whether it accepts, and whether it verifies */
};

struct dv_tls {
    mbedtls_ssl_context ssl;
    struct dv_tls_context *context;
    struct dv_buf input, output, chain;
    size_t taken; /* of the input */
};

/* Built without locks of its own, mbedTLS can run only one handshake at a time. */
static void exclude_others(bool on) {
#ifdef MBEDTLS_THREADING_C
    (void)on;
#else
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    (on ? pthread_mutex_lock : pthread_mutex_unlock)(&lock);
#endif
}

static bool fail_with(struct dv_error *err, int status) {
    char text[200];
    mbedtls_strerror(status, text, sizeof text);
    const char *after_module = strstr(text, " - ");
    return dv_fail(err, "%s", after_module ? after_module + 3 : text);
}

int dv_tls_newest(void) {
    return HAS_TLS13 ? 13 : 12;
}

/* P-256 comes first because it is by far the fastest in mbedTLS. */
static void choose_versions_and_curves(mbedtls_ssl_config *config, int oldest) {
#if MBEDTLS_VERSION_MAJOR >= 3
    static const uint16_t groups[] = {
        MBEDTLS_SSL_IANA_TLS_GROUP_SECP256R1, MBEDTLS_SSL_IANA_TLS_GROUP_X25519,
        MBEDTLS_SSL_IANA_TLS_GROUP_SECP384R1, MBEDTLS_SSL_IANA_TLS_GROUP_SECP521R1, 0};
    mbedtls_ssl_conf_groups(config, groups);
    mbedtls_ssl_conf_min_tls_version(config, oldest == 13 ? MBEDTLS_SSL_VERSION_TLS1_3
                                                          : MBEDTLS_SSL_VERSION_TLS1_2);
#else
    static const mbedtls_ecp_group_id curves[] = {
        MBEDTLS_ECP_DP_SECP256R1, MBEDTLS_ECP_DP_CURVE25519, MBEDTLS_ECP_DP_SECP384R1,
        MBEDTLS_ECP_DP_SECP521R1, MBEDTLS_ECP_DP_NONE};
    (void)oldest;
    mbedtls_ssl_conf_curves(config, curves);
    mbedtls_ssl_conf_min_version(config, MBEDTLS_SSL_MAJOR_VERSION_3, MBEDTLS_SSL_MINOR_VERSION_3);
#endif
}

static void configure(struct dv_tls_context *context, bool accepting, bool verify, int oldest) {
    mbedtls_ssl_config *config = &context->configs[accepting][verify];
    mbedtls_ssl_config_init(config);
    if (mbedtls_ssl_config_defaults(config,
                                    accepting ? MBEDTLS_SSL_IS_SERVER : MBEDTLS_SSL_IS_CLIENT,
                                    MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT) != 0)
        abort();
    mbedtls_ssl_conf_rng(config, dv_key_random, NULL);
    mbedtls_ssl_conf_authmode(config,
                              verify ? MBEDTLS_SSL_VERIFY_REQUIRED : MBEDTLS_SSL_VERIFY_NONE);
    mbedtls_ssl_conf_ca_chain(config, &context->authorities, NULL);
    mbedtls_ssl_conf_ciphersuites(config, context->suites);
    mbedtls_ssl_conf_session_tickets(config, MBEDTLS_SSL_SESSION_TICKETS_DISABLED);
    choose_versions_and_curves(config, oldest);
}

struct dv_tls_context *dv_tls_context_new(int oldest, const int *suites) {
    struct dv_tls_context *context = dv_alloc(1, sizeof *context);
    int *suite = context->suites;
#if HAS_TLS13
    exclude_others(true);
    if (psa_crypto_init() != PSA_SUCCESS)
        abort();
    exclude_others(false);
    *suite++ = MBEDTLS_TLS1_3_AES_128_GCM_SHA256;
    *suite++ = MBEDTLS_TLS1_3_CHACHA20_POLY1305_SHA256;
    *suite++ = MBEDTLS_TLS1_3_AES_256_GCM_SHA384;
#endif
    for (size_t i = 0; i < DV_TLS_MOST_SUITES && suites[i]; i++)
        *suite++ = suites[i];
    atomic_init(&context->holders, 1);
    mbedtls_x509_crt_init(&context->authorities);
    mbedtls_x509_crt_init(&context->chain);
    mbedtls_pk_init(&context->key);
    for (int kind = 0; kind < 4; kind++)
        configure(context, kind / 2, kind % 2, oldest);
    return context;
}

void dv_tls_context_release(struct dv_tls_context *context) {
    if (atomic_fetch_sub(&context->holders, 1) > 1)
        return;
    for (int kind = 0; kind < 4; kind++)
        mbedtls_ssl_config_free(&context->configs[kind / 2][kind % 2]);
    mbedtls_x509_crt_free(&context->authorities);
    mbedtls_x509_crt_free(&context->chain);
    mbedtls_pk_free(&context->key);
    free(context);
}

/* mbedTLS refuses a certificate with name constraints, unless it is told that they are dealt with.
 */
static int allow_name_constraints(void *unused, const mbedtls_x509_crt *certificate,
                                  const mbedtls_x509_buf *oid, int critical,
                                  const unsigned char *start, const unsigned char *end) {
    (void)unused, (void)certificate, (void)critical, (void)start, (void)end;
    return MBEDTLS_OID_CMP(MBEDTLS_OID_NAME_CONSTRAINTS, oid) == 0
               ? 0
               : MBEDTLS_ERR_X509_INVALID_EXTENSIONS;
}

/* A peer's chain may hold such a certificate too, and the handshake has no setting for that. So the
 * build gives this the name that makes it stand in for mbedtls_x509_crt_parse_der. */
int parse_certificate(mbedtls_x509_crt *list, const unsigned char *der,
                      size_t len) __asm__(DV_PARSE_DER_SYMBOL);
int parse_certificate(mbedtls_x509_crt *list, const unsigned char *der, size_t len) {
    return mbedtls_x509_crt_parse_der_with_ext_cb(list, der, len, 1, allow_name_constraints, NULL);
}

static bool add_certificate(mbedtls_x509_crt *list, struct dv_slice der, struct dv_error *err) {
    int status = parse_certificate(list, (const unsigned char *)der.data, der.len);
    return status == 0 || fail_with(err, status);
}

bool dv_tls_trust(struct dv_tls_context *context, struct dv_slice authority, struct dv_error *err) {
    return add_certificate(&context->authorities, authority, err);
}

bool dv_tls_present(struct dv_tls_context *context, struct dv_slice certificate,
                    struct dv_error *err) {
    return add_certificate(&context->chain, certificate, err);
}

bool dv_tls_use_key(struct dv_tls_context *context, struct dv_slice key, struct dv_error *err) {
    if (!dv_key_parse(&context->key, key, err))
        return false;
#if MBEDTLS_VERSION_MAJOR >= 3
    int status = mbedtls_pk_check_pair(&context->chain.pk, &context->key, dv_key_random, NULL);
#else
    int status = mbedtls_pk_check_pair(&context->chain.pk, &context->key);
#endif
    if (status != 0)
        return dv_fail(err, "the private key does not match the certificate");
    for (int kind = 0; kind < 4 && status == 0; kind++)
        status = mbedtls_ssl_conf_own_cert(&context->configs[kind / 2][kind % 2], &context->chain,
                                           &context->key);
    return status == 0 || fail_with(err, status);
}

static int give_output(void *session, const unsigned char *bytes, size_t len) {
    dv_buf_append(&((struct dv_tls *)session)->output, bytes, len);
    return (int)len;
}

static int take_input(void *session, unsigned char *into, size_t room) {
    struct dv_tls *tls = session;
    size_t left = tls->input.len - tls->taken, len = left < room ? left : room;
    if (len == 0)
        return MBEDTLS_ERR_SSL_WANT_READ;
    memcpy(into, tls->input.data + tls->taken, len);
    tls->taken += len;
    if (tls->taken == tls->input.len) {
        dv_buf_reset(&tls->input);
        tls->taken = 0;
    }
    return (int)len;
}

static int note_certificate(void *session, mbedtls_x509_crt *certificate, int depth,
                            uint32_t *faults) {
    (void)depth;
    dv_buf_append(&((struct dv_tls *)session)->chain, certificate->raw.p, certificate->raw.len);
    *faults &= ~(uint32_t)MBEDTLS_X509_BADCERT_CN_MISMATCH;
    return 0;
}

struct dv_tls *dv_tls_new(struct dv_tls_context *context, bool accepting, bool verify,
                          const char *server_name, struct dv_error *err) {
    struct dv_tls *tls = dv_alloc(1, sizeof *tls);
    atomic_fetch_add(&context->holders, 1);
    tls->context = context;
    mbedtls_ssl_init(&tls->ssl);
    int status = mbedtls_ssl_setup(&tls->ssl, &context->configs[accepting][verify]);
    if (status == 0 && !accepting)
        status = mbedtls_ssl_set_hostname(&tls->ssl, server_name);
    if (status != 0) {
        dv_tls_free(tls);
        fail_with(err, status);
        return NULL;
    }
    mbedtls_ssl_set_bio(&tls->ssl, tls, give_output, take_input, NULL);
    mbedtls_ssl_set_verify(&tls->ssl, note_certificate, tls);
    return tls;
}

void dv_tls_free(struct dv_tls *tls) {
    exclude_others(true);
    mbedtls_ssl_free(&tls->ssl);
    exclude_others(false);
    dv_tls_context_release(tls->context);
    dv_buf_free(&tls->input);
    dv_buf_free(&tls->output);
    dv_buf_free(&tls->chain);
    free(tls);
}

struct dv_buf *dv_tls_input(struct dv_tls *tls) {
    return &tls->input;
}

struct dv_buf *dv_tls_output(struct dv_tls *tls) {
    return &tls->output;
}

struct dv_slice dv_tls_chain(const struct dv_tls *tls) {
    return dv_buf_slice(&tls->chain);
}

static enum dv_tls_state explain(const struct dv_tls *tls, int status, struct dv_error *err) {
    static const struct {
        uint32_t fault;
        const char *text;
    } FAULTS[] = {
        {MBEDTLS_X509_BADCERT_EXPIRED, "has expired"},
        {MBEDTLS_X509_BADCERT_FUTURE, "is not yet valid"},
        {MBEDTLS_X509_BADCERT_BAD_MD | MBEDTLS_X509_BADCERT_BAD_PK | MBEDTLS_X509_BADCERT_BAD_KEY,
         "has a key or a signature that is too weak"},
        {MBEDTLS_X509_BADCERT_NOT_TRUSTED, "is signed by an unknown authority"},
        {MBEDTLS_X509_BADCERT_KEY_USAGE | MBEDTLS_X509_BADCERT_EXT_KEY_USAGE,
         "has a key usage that does not allow this"},
    };
    uint32_t faults = tls->chain.len ? mbedtls_ssl_get_verify_result(&tls->ssl) : 0;
    for (size_t i = 0; i < DV_COUNT(FAULTS) && faults != UINT32_MAX; i++) {
        if (faults & FAULTS[i].fault) {
            dv_fail(err, "the peer's certificate %s", FAULTS[i].text);
            return DV_TLS_FAILED;
        }
    }
    if (status == MBEDTLS_ERR_SSL_NO_CLIENT_CERTIFICATE)
        dv_fail(err, "the peer showed no certificate");
    else if (status == MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE)
        dv_fail(err, "the peer refused the connection: it may need another certificate");
    else
        fail_with(err, status);
    return DV_TLS_FAILED;
}

enum dv_tls_state dv_tls_handshake(struct dv_tls *tls, struct dv_error *err) {
    exclude_others(true);
    int status = mbedtls_ssl_handshake(&tls->ssl);
    exclude_others(false);
    return status == 0                           ? DV_TLS_DONE
           : status == MBEDTLS_ERR_SSL_WANT_READ ? DV_TLS_MORE
                                                 : explain(tls, status, err);
}

enum dv_tls_state dv_tls_decrypt(struct dv_tls *tls, struct dv_buf *plain, struct dv_error *err) {
    for (;;) {
        unsigned char *into = (unsigned char *)dv_buf_reserve(plain, RECORD_SIZE);
        int status = mbedtls_ssl_read(&tls->ssl, into, RECORD_SIZE);
        if (status > 0)
            plain->len += (size_t)status;
        else if (status == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY)
            return DV_TLS_DONE;
        else if (status != 0 && status != MBEDTLS_ERR_SSL_WANT_READ)
            return explain(tls, status, err);
        else if (tls->input.len == 0)
            return DV_TLS_MORE;
    }
}

bool dv_tls_encrypt(struct dv_tls *tls, struct dv_slice plain, struct dv_error *err) {
    for (size_t at = 0; at < plain.len;) {
        int status =
            mbedtls_ssl_write(&tls->ssl, (const unsigned char *)plain.data + at, plain.len - at);
        if (status < 0)
            return fail_with(err, status);
        at += (size_t)status;
    }
    return true;
}

void dv_tls_finish(struct dv_tls *tls) {
    (void)mbedtls_ssl_close_notify(&tls->ssl);
}
