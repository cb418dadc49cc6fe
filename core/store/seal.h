/* seal.h - a CRC-32 in front of stored bytes. The salt is where the bytes belong (a log index, a
 * block's number), so that sound bytes in the wrong place fail too. */
#pragma once
#include "core/base/slice.h"

#include <stdint.h>

enum { DV_SEAL_SIZE = 4 };

/* Fills the first DV_SEAL_SIZE of the `len` bytes with the checksum of the rest. */
void dv_seal(char *sealed, size_t len, uint64_t salt);

/* Checks the bytes, and gives what follows the checksum. */
[[nodiscard]] bool dv_unseal(struct dv_slice sealed, uint64_t salt, struct dv_slice *content);
