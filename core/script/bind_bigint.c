/* core.bigint: integers of any size, from mbedTLS. Values never change once made. */
#include "core/script/host.h"

#include <mbedtls/bignum.h>

#define BIGINT "core.BigInt"

static mbedtls_mpi *check_bigint(lua_State *L, int index) {
    return luaL_checkudata(L, index, BIGINT);
}

static mbedtls_mpi *push_zero(lua_State *L) {
    mbedtls_mpi *number = dv_class_new(L, BIGINT, sizeof *number);
    mbedtls_mpi_init(number);
    return number;
}

static int finish(lua_State *L, int status, int results) {
    return status == 0 ? results : luaL_error(L, "big integer operation failed (%d)", status);
}

static size_t check_count(lua_State *L, int index) {
    lua_Integer count = luaL_checkinteger(L, index);
    luaL_argcheck(L, count >= 0 && count <= 100000, index, "out of range");
    return (size_t)count;
}

static int check_base(lua_State *L, int index) {
    lua_Integer base = luaL_optinteger(L, index, 10);
    luaL_argcheck(L, base >= 2 && base <= 16, index, "out of range");
    return (int)base;
}

static int bigint_new(lua_State *L) {
    if (lua_type(L, 1) == LUA_TSTRING) {
        const char *digits = dv_check_text(L, 1);
        return finish(L, mbedtls_mpi_read_string(push_zero(L), 10, digits), 1);
    }
    lua_Integer integer = luaL_checkinteger(L, 1);
    mbedtls_mpi *number = push_zero(L);
    /* mbedTLS cannot take the most negative integer in one piece. */
    int status = mbedtls_mpi_lset(number, integer / 2);
    status = status ? status : mbedtls_mpi_shift_l(number, 1);
    return finish(L, status ? status : mbedtls_mpi_add_int(number, number, integer % 2), 1);
}

static int combine(lua_State *L,
                   int (*operation)(mbedtls_mpi *, const mbedtls_mpi *, const mbedtls_mpi *)) {
    const mbedtls_mpi *a = check_bigint(L, 1), *b = check_bigint(L, 2);
    return finish(L, operation(push_zero(L), a, b), 1);
}

static int bigint_add(lua_State *L) {
    return combine(L, mbedtls_mpi_add_mpi);
}

static int bigint_subtract(lua_State *L) {
    return combine(L, mbedtls_mpi_sub_mpi);
}

static int bigint_multiply(lua_State *L) {
    return combine(L, mbedtls_mpi_mul_mpi);
}

static int bigint_negate(lua_State *L) {
    const mbedtls_mpi *number = check_bigint(L, 1);
    mbedtls_mpi *zero = push_zero(L);
    return finish(L, mbedtls_mpi_sub_mpi(push_zero(L), zero, number), 1);
}

static int bigint_divide(lua_State *L) {
    const mbedtls_mpi *a = check_bigint(L, 1), *b = check_bigint(L, 2);
    mbedtls_mpi *quotient = push_zero(L);
    return finish(L, mbedtls_mpi_div_mpi(quotient, push_zero(L), a, b), 2);
}

static int bigint_power(lua_State *L) {
    const mbedtls_mpi *base = check_bigint(L, 1);
    size_t exponent = check_count(L, 2);
    mbedtls_mpi *result = push_zero(L);
    int status = mbedtls_mpi_lset(result, 1);
    for (int bit = 16; bit >= 0 && status == 0; bit--) {
        if (exponent >> bit > 1)
            status = mbedtls_mpi_mul_mpi(result, result, result);
        if (status == 0 && (exponent >> bit & 1))
            status = mbedtls_mpi_mul_mpi(result, result, base);
    }
    return finish(L, status, 1);
}

static int shift(lua_State *L, int (*operation)(mbedtls_mpi *, size_t)) {
    const mbedtls_mpi *number = check_bigint(L, 1);
    size_t count = check_count(L, 2);
    mbedtls_mpi *result = push_zero(L);
    int status = mbedtls_mpi_copy(result, number);
    status = status ? status : operation(result, count);
    /* Shifting all the bits out of a negative number would leave a negative zero. */
    if (status == 0 && mbedtls_mpi_bitlen(result) == 0)
        status = mbedtls_mpi_lset(result, 0);
    return finish(L, status, 1);
}

static int bigint_shift_left(lua_State *L) {
    return shift(L, mbedtls_mpi_shift_l);
}

static int bigint_shift_right(lua_State *L) {
    return shift(L, mbedtls_mpi_shift_r);
}

static int bigint_equal(lua_State *L) {
    lua_pushboolean(L, mbedtls_mpi_cmp_mpi(check_bigint(L, 1), check_bigint(L, 2)) == 0);
    return 1;
}

static int bigint_less(lua_State *L) {
    lua_pushboolean(L, mbedtls_mpi_cmp_mpi(check_bigint(L, 1), check_bigint(L, 2)) < 0);
    return 1;
}

static int bigint_bits(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)mbedtls_mpi_bitlen(check_bigint(L, 1)));
    return 1;
}

static int bigint_bit(lua_State *L) {
    lua_pushboolean(L, mbedtls_mpi_get_bit(check_bigint(L, 1), check_count(L, 2)));
    return 1;
}

static int bigint_trailing_zeros(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)mbedtls_mpi_lsb(check_bigint(L, 1)));
    return 1;
}

static int bigint_to_integer(lua_State *L) {
    const mbedtls_mpi *number = check_bigint(L, 1);
    unsigned char bytes[8];
    if (mbedtls_mpi_write_binary(number, bytes, sizeof bytes) != 0)
        return 0;
    lua_Unsigned magnitude = 0;
    for (size_t i = 0; i < sizeof bytes; i++)
        magnitude = magnitude << 8 | bytes[i];
    bool negative = mbedtls_mpi_cmp_int(number, 0) < 0;
    if (magnitude > (lua_Unsigned)LUA_MAXINTEGER + negative)
        return 0;
    lua_pushinteger(L, (lua_Integer)(negative ? 0 - magnitude : magnitude));
    return 1;
}

/* Divides a big-endian number in place, and returns the remainder. */
static uint64_t divide_bytes(unsigned char *bytes, size_t len, uint64_t divisor) {
    uint64_t rest = 0;
    for (size_t at = 0; at < len; at++) {
        rest = rest << 8 | bytes[at];
        bytes[at] = (unsigned char)(rest / divisor);
        rest %= divisor;
    }
    return rest;
}

/* mbedTLS does a long division for each decimal digit, which is a hundred times slower. */
static int push_decimal(lua_State *L, const mbedtls_mpi *number) {
    enum { DIGITS = 16 };
    size_t len = mbedtls_mpi_size(number), room = 3 * len + DIGITS + 2;
    unsigned char *bytes = (unsigned char *)dv_buf_reserve(dv_scratch(L, 1), len + 1);
    char *end = dv_buf_reserve(dv_scratch(L, 0), room) + room, *text = end;
    int status = mbedtls_mpi_write_binary(number, bytes, len);
    do {
        uint64_t group = divide_bytes(bytes, len, 10000000000000000);
        for (int digit = 0; digit < DIGITS; digit++, group /= 10)
            *--text = (char)('0' + group % 10);
        for (; len > 0 && *bytes == 0; len--)
            bytes++;
    } while (len > 0);
    while (*text == '0' && text + 1 < end)
        text++;
    if (mbedtls_mpi_cmp_int(number, 0) < 0)
        *--text = '-';
    lua_pushlstring(L, text, (size_t)(end - text));
    return finish(L, status, 1);
}

static int bigint_to_string(lua_State *L) {
    const mbedtls_mpi *number = check_bigint(L, 1);
    int base = check_base(L, 2);
    if (base == 10)
        return push_decimal(L, number);
    size_t size = mbedtls_mpi_bitlen(number) + 8, written = 0;
    char *text = dv_buf_reserve(dv_scratch(L, 0), size);
    int status = mbedtls_mpi_write_string(number, base, text, size, &written);
    lua_pushstring(L, status == 0 ? text : "");
    return finish(L, status, 1);
}

static int bigint_free(lua_State *L) {
    mbedtls_mpi_free(check_bigint(L, 1));
    return 0;
}

int luaopen_core_bigint(lua_State *L) {
    static const luaL_Reg methods[] = {{"__add", bigint_add},
                                       {"__sub", bigint_subtract},
                                       {"__mul", bigint_multiply},
                                       {"__unm", bigint_negate},
                                       {"__shl", bigint_shift_left},
                                       {"__shr", bigint_shift_right},
                                       {"__eq", bigint_equal},
                                       {"__lt", bigint_less},
                                       {"__gc", bigint_free},
                                       {"divide", bigint_divide},
                                       {"power", bigint_power},
                                       {"bits", bigint_bits},
                                       {"bit", bigint_bit},
                                       {"trailing_zeros", bigint_trailing_zeros},
                                       {"to_integer", bigint_to_integer},
                                       {"to_string", bigint_to_string},
                                       {NULL, NULL}};
    static const luaL_Reg functions[] = {{"new", bigint_new}, {NULL, NULL}};
    dv_class_define(L, BIGINT, methods);
    luaL_newlib(L, functions);
    return 1;
}
