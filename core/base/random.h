/* random.h - bytes from the kernel's generator, fit for IDs and secrets. Thread-safe. */
#pragma once
#include <stddef.h>

void dv_random(void *out, size_t len);

enum { DV_UUID_LENGTH = 36 };

/* Writes a random UUID, without a terminating NUL. */
void dv_random_uuid(char out[DV_UUID_LENGTH]);
