/* A build step: compresses files with gzip and writes them as one pack (see module_pack.h).
 * Usage: pack_assets OUTPUT NAME=FILE... */
#include "core/script/module_pack.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16 };

static int by_name(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool append_compressed(FILE *pack, const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    z_stream stream = {0};
    if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    unsigned char input[BUFSIZ], output[BUFSIZ];
    for (bool last = false; !last;) {
        stream.next_in = input;
        stream.avail_in = (uInt)fread(input, 1, sizeof input, file);
        last = stream.avail_in < sizeof input;
        do {
            stream.next_out = output;
            stream.avail_out = sizeof output;
            deflate(&stream, last ? Z_FINISH : Z_NO_FLUSH);
            fwrite(output, 1, sizeof output - stream.avail_out, pack);
        } while (stream.avail_out == 0);
    }
    deflateEnd(&stream);
    bool whole = !ferror(file);
    return fclose(file) == 0 && whole;
}

/* Each argument is a name, a NUL, and a path. */
static bool write_pack(FILE *pack, char **arguments, uint32_t count) {
    fwrite(&count, sizeof count, 1, pack);
    long end = (long)(sizeof count + count * sizeof(struct dv_packed_module));
    for (uint32_t i = 0; i < count; i++) {
        const char *name = arguments[i], *path = name + strlen(name) + 1;
        struct dv_packed_module entry = {.name = (uint32_t)end};
        fseek(pack, end, SEEK_SET);
        fwrite(name, strlen(name) + 1, 1, pack);
        entry.code = (uint32_t)ftell(pack);
        if (!append_compressed(pack, path)) {
            perror(path);
            return false;
        }
        end = ftell(pack);
        entry.code_len = (uint32_t)end - entry.code;
        fseek(pack, (long)(sizeof count + i * sizeof entry), SEEK_SET);
        fwrite(&entry, sizeof entry, 1, pack);
    }
    return !ferror(pack);
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        char *equals = strchr(argv[i], '=');
        if (!equals) {
            fprintf(stderr, "pack_assets: %s is not NAME=FILE\n", argv[i]);
            return 1;
        }
        *equals = '\0';
    }
    FILE *pack = argc > 2 ? fopen(argv[1], "wb") : NULL;
    if (!pack) {
        perror("pack_assets");
        return 1;
    }
    uint32_t count = (uint32_t)argc - 2;
    qsort((void *)(argv + 2), count, sizeof *argv, by_name);
    bool written = write_pack(pack, argv + 2, count);
    if (fclose(pack) == 0 && written)
        return 0;
    remove(argv[1]);
    return 1;
}
