/* unpack.h - unpacks an archive into the working directory, with libarchive, which is loaded on
 * first use. It blocks, and is for a process that has been confined (confine.h). */
#pragma once
#include "core/base/buf.h"
#include "core/base/error.h"

#include <stdint.h>

struct dv_unpack {
    const char *source; /* tar, plain or compressed, or zip */
    const char *into;   /* a relative path */
    const char *single; /* if set, the source is one compressed file, which gets this name */
    int64_t most_bytes, most_files; /* 0: no limit */
};

/* Makes only files, directories and links, with no setuid, setgid or sticky bit, and writes through
 * no link. For each it appends to `owners` its path, a NUL, and its user and group as uint32_t. */
[[nodiscard]] bool dv_unpack(const struct dv_unpack *request, struct dv_buf *owners,
                             struct dv_error *err);
