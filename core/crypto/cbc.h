/* cbc.h - AES-CBC, for formats that others have fixed. It authenticates nothing. Thread-safe. */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

/* `text` is whole blocks of 16 bytes, `start` is one, and `key` has 16, 24 or 32 bytes. */
[[nodiscard]] bool dv_cbc(struct dv_buf *out, struct dv_slice text, struct dv_slice key,
                          struct dv_slice start, bool encrypt, struct dv_error *err);
