#include "core/base/hash.h"

#include "core/base/random.h"

static uint64_t seed[3];

[[gnu::constructor]] static void choose_seed(void) {
    dv_random(seed, sizeof seed);
}

static uint64_t mix(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t dv_hash(struct dv_slice bytes) {
    uint64_t state = seed[0];
    size_t at = 0;
    for (; at + 16 <= bytes.len; at += 16) {
        uint64_t words[2];
        memcpy(words, bytes.data + at, 16);
        state = mix(words[0] ^ seed[1], words[1] ^ state);
    }
    uint64_t tail[2] = {0, 0};
    if (at < bytes.len)
        memcpy(tail, bytes.data + at, bytes.len - at);
    return mix(mix(tail[0] ^ seed[1], tail[1] ^ state), seed[2] ^ bytes.len);
}
