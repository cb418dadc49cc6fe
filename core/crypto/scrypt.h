/* scrypt.h - the key derivation of RFC 7914, from libcrypto, which is loaded on first use. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

/* Appends 64 bytes, made with N = 32768, r = 8 and p = 2. It takes 32 MiB and 100 ms or more. */
[[nodiscard]] bool dv_scrypt(struct dv_buf *out, struct dv_slice password, struct dv_slice salt,
                             struct dv_error *err);
