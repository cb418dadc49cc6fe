/* gcm.h - AES-GCM. A sealed text is a random nonce, the ciphertext and the tag. Thread-safe.
 * A key has 16, 24 or 32 bytes. `context` is authenticated, but is not part of the sealed text. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

[[nodiscard]] bool dv_gcm_seal(struct dv_buf *out, struct dv_slice plain, struct dv_slice key,
                               struct dv_slice context, struct dv_error *err);

/* Appends nothing unless the text was sealed with this key and context. */
[[nodiscard]] bool dv_gcm_open(struct dv_buf *out, struct dv_slice sealed, struct dv_slice key,
                               struct dv_slice context, struct dv_error *err);
