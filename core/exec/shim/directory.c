#include "directory.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void dv_directory_each_number(int fd, const char *prefix, void (*visit)(uint64_t n, void *context),
                              void *context) {
    size_t skip = strlen(prefix);
    _Alignas(struct dirent) char entries[2048];
    lseek(fd, 0, SEEK_SET);
    for (long size; (size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent *entry = (const struct dirent *)(const void *)(entries + at);
            at += entry->d_reclen;
            if (strncmp(entry->d_name, prefix, skip) != 0)
                continue;
            const char *digits = entry->d_name + skip;
            size_t length = strspn(digits, "0123456789");
            if (length > 0 && length < 19 && digits[length] == '\0')
                visit(strtoull(digits, NULL, 10), context);
        }
    }
}
