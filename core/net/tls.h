/* tls.h - TLS 1.2, and 1.3 where mbedTLS has it, between buffers.
 *
 * A handshake checks the peer's chain and its key usage, and no names: the caller must judge the
 * names and name constraints in dv_tls_chain before it trusts the peer. A session belongs to one
 * thread at a time. A context, once it has a session, is never changed and is shared freely. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

enum { DV_TLS_MOST_SUITES = 32 };

struct dv_tls_context;
struct dv_tls;

/* The newest version, as 12 or 13. */
int dv_tls_newest(void);

/* `suites` are the IANA numbers for TLS 1.2, best first, and end with 0. */
struct dv_tls_context *dv_tls_context_new(int oldest, const int *suites);
/* Certificates and keys are DER. The own chain starts with its leaf, and the key comes last. */
[[nodiscard]] bool dv_tls_trust(struct dv_tls_context *context, struct dv_slice authority,
                                struct dv_error *err);
[[nodiscard]] bool dv_tls_present(struct dv_tls_context *context, struct dv_slice certificate,
                                  struct dv_error *err);
[[nodiscard]] bool dv_tls_use_key(struct dv_tls_context *context, struct dv_slice key,
                                  struct dv_error *err);
/* Its sessions keep it alive. */
void dv_tls_context_release(struct dv_tls_context *context);

/* With `verify`, the peer must show a trusted certificate. `server_name` is for SNI, or NULL. */
struct dv_tls *dv_tls_new(struct dv_tls_context *context, bool accepting, bool verify,
                          const char *server_name, struct dv_error *err);
void dv_tls_free(struct dv_tls *tls);

/* What has come from the peer goes in the first; what must go to it gathers in the second. */
struct dv_buf *dv_tls_input(struct dv_tls *tls);
struct dv_buf *dv_tls_output(struct dv_tls *tls);

enum dv_tls_state { DV_TLS_FAILED, DV_TLS_MORE, DV_TLS_DONE };

/* Goes as far as the input allows, which takes milliseconds. */
enum dv_tls_state dv_tls_handshake(struct dv_tls *tls, struct dv_error *err);

/* The certificates that were verified, as DER one after another, from the authority to the leaf. */
struct dv_slice dv_tls_chain(const struct dv_tls *tls);

/* Appends all that the input holds to `plain`. DV_TLS_DONE says that the peer has finished. */
enum dv_tls_state dv_tls_decrypt(struct dv_tls *tls, struct dv_buf *plain, struct dv_error *err);
[[nodiscard]] bool dv_tls_encrypt(struct dv_tls *tls, struct dv_slice plain, struct dv_error *err);
void dv_tls_finish(struct dv_tls *tls);
