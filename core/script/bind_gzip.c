/* core.gzip: gzip streams of any length, a piece at a time. */
#include "core/script/host.h"

#define ZLIB_CONST
#include <zlib.h>

#define STREAM "core.Gzip"

enum { GZIP_WINDOW = MAX_WBITS + 16, MEMORY_LEVEL = 8, PIECE = 256 << 10 };

struct stream {
    z_stream z;
    bool compresses;
};

static int open_stream(lua_State *L, bool compresses) {
    struct stream *stream = dv_class_new(L, STREAM, sizeof *stream);
    stream->compresses = compresses;
    int code = compresses ? deflateInit2(&stream->z, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW,
                                         MEMORY_LEVEL, Z_DEFAULT_STRATEGY)
                          : inflateInit2(&stream->z, GZIP_WINDOW);
    return code == Z_OK ? 1 : luaL_error(L, "gzip: %s", zError(code));
}

static int gzip_compressor(lua_State *L) {
    return open_stream(L, true);
}

static int gzip_decompressor(lua_State *L) {
    return open_stream(L, false);
}

static int stream_next(lua_State *L) {
    struct stream *stream = luaL_checkudata(L, 1, STREAM);
    bool finishing = lua_isnoneornil(L, 2);
    struct dv_slice input = finishing ? DV_SLICE("") : dv_check_rest(L, 2);
    size_t offered = input.len < PIECE ? input.len : PIECE;
    char *output = dv_buf_reserve(dv_scratch(L, 0), PIECE);
    z_stream *z = &stream->z;
    z->next_in = (const Bytef *)input.data;
    z->avail_in = (uInt)offered;
    z->next_out = (Bytef *)output;
    z->avail_out = PIECE;
    int code =
        stream->compresses ? deflate(z, finishing ? Z_FINISH : Z_NO_FLUSH) : inflate(z, Z_NO_FLUSH);
    if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR) {
        struct dv_error err = {0};
        dv_fail(&err, "gzip: %s", z->msg ? z->msg : zError(code));
        return dv_push_failure(L, &err);
    }
    size_t used = finishing ? 0 : lua_rawlen(L, 2) - input.len + offered - z->avail_in;
    lua_pushlstring(L, output, PIECE - z->avail_out);
    lua_pushinteger(L, (lua_Integer)used);
    lua_pushboolean(L, code == Z_STREAM_END);
    return 3;
}

static int stream_collect(lua_State *L) {
    struct stream *stream = luaL_checkudata(L, 1, STREAM);
    (stream->compresses ? deflateEnd : inflateEnd)(&stream->z);
    return 0;
}

int luaopen_core_gzip(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"next", stream_next}, {"__gc", stream_collect}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"compressor", gzip_compressor}, {"decompressor", gzip_decompressor}, {NULL, NULL}};
    dv_class_define(L, STREAM, methods);
    luaL_newlib(L, functions);
    return 1;
}
