/* hash.h - a fast hash for tables in memory.
 * It is seeded for each process, so users cannot choose colliding names. Never store one. */
#pragma once
#include "core/base/slice.h"

#include <stdint.h>

uint64_t dv_hash(struct dv_slice bytes);
