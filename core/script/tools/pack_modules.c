/* A build step: compiles Lua files and writes them as one pack (see module_pack.h).
 * Usage: pack_modules OUTPUT FILE... */
#include "core/script/module_pack.h"

#include <lauxlib.h>
#include <libdeflate.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct source {
    const char *path;
    char name[256];
    bool as_text; /* the module gives the file's text, for `script show` */
};

/* lua/hcl/init.lua is "hcl"; cmd/job/run.lua is "cmd.job.run". */
static void name_source(struct source *source) {
    const char *path = source->path + (strncmp(source->path, "lua/", 4) == 0 ? 4 : 0);
    size_t len = strlen(path) - strlen(".lua");
    if (len > 5 && strncmp(path + len - 5, "/init", 5) == 0)
        len -= 5;
    snprintf(source->name, sizeof source->name, "%s%.*s", source->as_text ? "text." : "", (int)len,
             path);
    for (char *slash = source->name; (slash = strchr(slash, '/'));)
        *slash = '.';
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct source *)a)->name, ((const struct source *)b)->name);
}

static int write_code(lua_State *L, const void *data, size_t len, void *file) {
    (void)L;
    return len && fwrite(data, len, 1, file) != 1;
}

/* Writes the function on top of the stack, and returns its length before it was deflated. */
static size_t write_deflated(lua_State *L, FILE *file) {
    char *code = NULL;
    size_t len = 0;
    FILE *memory = open_memstream(&code, &len);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(9);
    /* Not stripped: tracebacks need the lines. */
    if (!memory || !compressor || lua_dump(L, write_code, memory, 0) != 0 || fclose(memory) != 0)
        abort();
    size_t most = libdeflate_deflate_compress_bound(compressor, len);
    char *deflated = malloc(most);
    if (!deflated)
        abort();
    fwrite(deflated, libdeflate_deflate_compress(compressor, code, len, deflated, most), 1, file);
    libdeflate_free_compressor(compressor);
    free(deflated);
    free(code);
    return len;
}

static int load_as_text(lua_State *L, const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        lua_pushfstring(L, "cannot open %s", path);
        return LUA_ERRFILE;
    }
    luaL_Buffer chunk;
    luaL_buffinit(L, &chunk);
    luaL_addstring(&chunk, "return [======[\n");
    for (int byte; (byte = getc(file)) != EOF;)
        luaL_addchar(&chunk, (char)byte);
    fclose(file);
    luaL_addstring(&chunk, "]======]");
    luaL_pushresult(&chunk);
    int status = luaL_loadbuffer(L, lua_tostring(L, -1), lua_rawlen(L, -1), path);
    lua_remove(L, -2);
    return status;
}

static int pack(lua_State *L, FILE *file, const struct source *sources, uint32_t count) {
    fwrite(&count, sizeof count, 1, file);
    long end = (long)(sizeof count + count * sizeof(struct dv_packed_module));
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0 && by_name(&sources[i - 1], &sources[i]) == 0) {
            fprintf(stderr, "%s and %s are the same module\n", sources[i - 1].path,
                    sources[i].path);
            return 1;
        }
        const char *path = sources[i].path;
        if ((sources[i].as_text ? load_as_text(L, path) : luaL_loadfilex(L, path, "t")) != LUA_OK) {
            fprintf(stderr, "%s\n", lua_tostring(L, -1));
            return 1;
        }
        struct dv_packed_module module = {.name = (uint32_t)end};
        fseek(file, end, SEEK_SET);
        fwrite(sources[i].name, strlen(sources[i].name) + 1, 1, file);
        module.code = (uint32_t)ftell(file);
        module.inflated_len = (uint32_t)write_deflated(L, file);
        lua_pop(L, 1);
        end = ftell(file);
        module.code_len = (uint32_t)end - module.code;
        fseek(file, (long)(sizeof count + i * sizeof module), SEEK_SET);
        fwrite(&module, sizeof module, 1, file);
    }
    return ferror(file);
}

int main(int argc, char **argv) {
    FILE *file = argc > 2 ? fopen(argv[1], "wb") : NULL;
    if (!file) {
        perror("pack_modules");
        return 1;
    }
    uint32_t count = 0;
    struct source *sources = calloc(2 * (size_t)argc, sizeof *sources);
    lua_State *L = luaL_newstate();
    if (!sources || !L)
        abort();
    for (int i = 2; i < argc; i++) {
        sources[count++].path = argv[i];
        if (strncmp(argv[i], "policies/", strlen("policies/")) == 0)
            sources[count++] = (struct source){.path = argv[i], .as_text = true};
    }
    for (uint32_t i = 0; i < count; i++)
        name_source(&sources[i]);
    qsort(sources, count, sizeof *sources, by_name);
    int failed = pack(L, file, sources, count);
    failed |= fclose(file);
    lua_close(L);
    free(sources);
    if (failed)
        remove(argv[1]);
    return failed != 0;
}
