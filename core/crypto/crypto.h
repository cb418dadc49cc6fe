/* crypto.h - digests, password hashes and RSA. Each appends its result to `out`. Thread-safe. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

enum dv_digest { DV_MD5, DV_SHA1, DV_SHA256, DV_SHA512 };

void dv_digest(struct dv_buf *out, enum dv_digest kind, struct dv_slice data);

/* "$2a$...", with a random salt. The time taken doubles with each step of `cost`, from 4 to 31. */
[[nodiscard]] bool dv_bcrypt(struct dv_buf *out, const char *password, unsigned cost,
                             struct dv_error *err);

/* PKCS #1 v1.5, with a private key in PEM. */
[[nodiscard]] bool dv_rsa_decrypt(struct dv_buf *out, struct dv_slice ciphertext, const char *key,
                                  struct dv_error *err);
