#include "core/store/seal.h"

#include <endian.h>
#include <zlib.h>

static uint32_t checksum(const char *sealed, size_t len, uint64_t salt) {
    salt = htole64(salt);
    uLong crc = crc32_z(0, (const Bytef *)&salt, sizeof salt);
    return htole32(
        (uint32_t)crc32_z(crc, (const Bytef *)sealed + DV_SEAL_SIZE, len - DV_SEAL_SIZE));
}

void dv_seal(char *sealed, size_t len, uint64_t salt) {
    uint32_t sum = checksum(sealed, len, salt);
    memcpy(sealed, &sum, sizeof sum);
}

bool dv_unseal(struct dv_slice sealed, uint64_t salt, struct dv_slice *content) {
    if (sealed.len < DV_SEAL_SIZE)
        return false;
    uint32_t sum = checksum(sealed.data, sealed.len, salt);
    *content = (struct dv_slice){sealed.data + DV_SEAL_SIZE, sealed.len - DV_SEAL_SIZE};
    return memcmp(sealed.data, &sum, sizeof sum) == 0;
}
