#include "core/exec/unpack.h"

#include "core/base/library.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

enum { PIECE = 1 << 16 };

#define FUNCTIONS(X)                                                                               \
    X(archive_entry_filetype)                                                                      \
    X(archive_entry_gid)                                                                           \
    X(archive_entry_hardlink)                                                                      \
    X(archive_entry_pathname)                                                                      \
    X(archive_entry_perm)                                                                          \
    X(archive_entry_set_hardlink)                                                                  \
    X(archive_entry_set_pathname)                                                                  \
    X(archive_entry_set_perm)                                                                      \
    X(archive_entry_size)                                                                          \
    X(archive_entry_uid)                                                                           \
    X(archive_error_string)                                                                        \
    X(archive_filter_count)                                                                        \
    X(archive_free)                                                                                \
    X(archive_read_data)                                                                           \
    X(archive_read_new)                                                                            \
    X(archive_read_next_header)                                                                    \
    X(archive_read_open_filename)                                                                  \
    X(archive_read_support_filter_bzip2)                                                           \
    X(archive_read_support_filter_gzip)                                                            \
    X(archive_read_support_filter_xz)                                                              \
    X(archive_read_support_filter_zstd)                                                            \
    X(archive_read_support_format_raw)                                                             \
    X(archive_read_support_format_tar)                                                             \
    X(archive_read_support_format_zip)                                                             \
    X(archive_write_close)                                                                         \
    X(archive_write_data)                                                                          \
    X(archive_write_disk_new)                                                                      \
    X(archive_write_disk_set_options)                                                              \
    X(archive_write_header)
#define DECLARE(name) __typeof__(name) *(name);
#define SYMBOL(name) {#name, &lib.name},

static struct { FUNCTIONS(DECLARE) } lib;

struct unpacking {
    const struct dv_unpack *request;
    struct archive *in, *out;
    int64_t bytes, files;
    struct dv_buf *owners;
    struct dv_error *err;
};

static bool fail(struct unpacking *self, struct archive *side) {
    const char *why = lib.archive_error_string(side);
    return dv_fail(self->err, "%s", why ? why : "the archive is damaged");
}

static bool place(struct unpacking *self, const char *name, char path[static PATH_MAX]) {
    if (!name)
        return dv_fail(self->err, "an entry's name cannot be read");
    if (snprintf(path, PATH_MAX, "%s/%s/", self->request->into, name) >= PATH_MAX)
        return dv_fail(self->err, "an entry's name is too long");
    if (strstr(path, "/../"))
        return dv_fail(self->err, "the entry \"%.200s\" has \"..\" in its path", name);
    path[strlen(path) - 1] = '\0';
    return true;
}

static bool has_room(struct unpacking *self, int64_t more) {
    int64_t most = self->request->most_bytes;
    return most == 0 || more <= most - self->bytes ||
           dv_fail(self->err, "it holds more than the limit of %" PRId64 " bytes", most);
}

static bool copy_content(struct unpacking *self, int64_t declared) {
    static char piece[PIECE];
    int64_t end = self->bytes + declared;
    for (la_ssize_t len; (len = lib.archive_read_data(self->in, piece, sizeof piece)) != 0;) {
        if (len < 0)
            return fail(self, self->in);
        if (!has_room(self, len))
            return false;
        self->bytes += len;
        if (lib.archive_write_data(self->out, piece, (size_t)len) < 0)
            return fail(self, self->out);
    }
    self->bytes = self->bytes > end ? self->bytes : end;
    return true;
}

static bool unpack_entry(struct unpacking *self, struct archive_entry *entry) {
    const struct dv_unpack *request = self->request;
    if (request->most_files && ++self->files > request->most_files)
        return dv_fail(self->err, "it holds more than the limit of %" PRId64 " files",
                       request->most_files);
    char path[PATH_MAX];
    mode_t type = lib.archive_entry_filetype(entry);
    const char *original = lib.archive_entry_hardlink(entry);
    if (original) {
        if (!place(self, original, path))
            return false;
        lib.archive_entry_set_hardlink(entry, path);
    } else if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK) {
        return true;
    }
    int64_t size = lib.archive_entry_size(entry);
    if (!place(self, request->single ? request->single : lib.archive_entry_pathname(entry), path) ||
        !has_room(self, size))
        return false;
    lib.archive_entry_set_pathname(entry, path);
    lib.archive_entry_set_perm(entry, (lib.archive_entry_perm(entry) & 0777) |
                                          (type == AE_IFDIR ? 0700 : 0400));
    uint32_t owner[] = {(uint32_t)lib.archive_entry_uid(entry),
                        (uint32_t)lib.archive_entry_gid(entry)};
    dv_buf_append(self->owners, path, strlen(path) + 1);
    dv_buf_append(self->owners, owner, sizeof owner);
    if (lib.archive_write_header(self->out, entry) != ARCHIVE_OK)
        return fail(self, self->out);
    return type == AE_IFDIR || copy_content(self, request->most_bytes ? size : 0);
}

static bool unpack_all(struct unpacking *self) {
    lib.archive_read_support_filter_bzip2(self->in);
    lib.archive_read_support_filter_gzip(self->in);
    lib.archive_read_support_filter_xz(self->in);
    lib.archive_read_support_filter_zstd(self->in);
    if (self->request->single) {
        lib.archive_read_support_format_raw(self->in);
    } else {
        lib.archive_read_support_format_tar(self->in);
        lib.archive_read_support_format_zip(self->in);
    }
    lib.archive_write_disk_set_options(
        self->out, ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                       ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
    if (lib.archive_read_open_filename(self->in, self->request->source, PIECE) != ARCHIVE_OK)
        return fail(self, self->in);
    if (self->request->single && lib.archive_filter_count(self->in) < 2)
        return dv_fail(self->err, "it is not compressed");
    struct archive_entry *entry;
    for (int status; (status = lib.archive_read_next_header(self->in, &entry)) != ARCHIVE_EOF;) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail(self, self->in);
        if (!unpack_entry(self, entry))
            return false;
    }
    return lib.archive_write_close(self->out) == ARCHIVE_OK || fail(self, self->out);
}

bool dv_unpack(const struct dv_unpack *request, struct dv_buf *owners, struct dv_error *err) {
    static const char *const files[] = {"libarchive.so.13", NULL};
    static const struct dv_symbol symbols[] = {FUNCTIONS(SYMBOL){NULL, NULL}};
    static struct dv_library library = {.files = files, .symbols = symbols};
    if (!dv_library_load(&library, err))
        return false;
    /* libarchive converts names to the locale's encoding. */
    setlocale(LC_CTYPE, "C.UTF-8");
    struct unpacking self = {.request = request, .owners = owners, .err = err};
    self.in = lib.archive_read_new();
    self.out = lib.archive_write_disk_new();
    bool ok = self.in && self.out ? unpack_all(&self) : dv_fail(err, "not enough memory");
    lib.archive_free(self.in);
    lib.archive_free(self.out);
    return ok;
}
