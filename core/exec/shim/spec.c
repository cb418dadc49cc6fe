#include "spec.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { LIST_COUNT = 6 };

/* The value of the first entry called `name` that follows the value `after` (NULL: any). */
static char *find(const struct dv_spec *spec, const char *name, char *after) {
    size_t length = strlen(name);
    char *end = spec->text + spec->text_size;
    for (char *entry = after ? after + strlen(after) + 1 : spec->text; entry < end;
         entry += strlen(entry) + 1) {
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    }
    return NULL;
}

static uint64_t number(const struct dv_spec *spec, const char *name) {
    const char *text = find(spec, name, NULL);
    return text ? strtoull(text, NULL, 10) : 0;
}

/* Collects every entry called `name`, taking slots from `*next`. */
static char **list(const struct dv_spec *spec, const char *name, char ***next) {
    char **first = *next;
    char *value = NULL;
    do {
        value = find(spec, name, value);
        *(*next)++ = value;
    } while (value);
    return first;
}

bool dv_spec_load(struct dv_spec *spec, int fd) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return false;
    size_t size = (size_t)info.st_size;
    *spec = (struct dv_spec){.text_size = size, .slots_size = (size + LIST_COUNT) * sizeof(char *)};
    spec->text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    void *slots =
        mmap(NULL, spec->slots_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (spec->text == MAP_FAILED || slots == MAP_FAILED)
        return false;
    errno = EINVAL;
    if (spec->text[size - 1] != '\0')
        return false;

    char **next = spec->slots = (char **)slots;
    spec->args = list(spec, "arg", &next);
    spec->env = list(spec, "env", &next);
    spec->cgroups = list(spec, "cgroup", &next);
    spec->groups = list(spec, "group", &next);
    spec->paths = list(spec, "path", &next);
    spec->binds = list(spec, "bind", &next);

    spec->boot_id = find(spec, "boot_id", NULL);
    spec->mark = number(spec, "mark");
    spec->durable = number(spec, "durable") != 0;
    spec->note = find(spec, "note", NULL);
    spec->visit = number(spec, "visit") != 0;
    spec->join_namespaces = number(spec, "join_namespaces") != 0;
    spec->birth_cgroup = find(spec, "birth_cgroup", NULL);
    spec->limit_capabilities = find(spec, "capabilities", NULL) != NULL;
    spec->capabilities = number(spec, "capabilities");
    spec->network = find(spec, "network", NULL);
    spec->hostname = find(spec, "hostname", NULL);
    spec->private_pids = number(spec, "private_pids") != 0;
    spec->private_ipc = number(spec, "private_ipc") != 0;
    spec->root = find(spec, "root", NULL);
    spec->no_pivot = number(spec, "no_pivot") != 0;
    spec->cwd = find(spec, "cwd", NULL);
    spec->oom_score_adj = find(spec, "oom_score_adj", NULL);
    spec->file_limit = number(spec, "file_limit");
    spec->change_user = find(spec, "uid", NULL) != NULL;
    spec->uid = (uint32_t)number(spec, "uid");
    spec->gid = (uint32_t)number(spec, "gid");
    spec->log_name = find(spec, "log_name", NULL);
    spec->log_file_size = number(spec, "log_file_size");
    spec->log_files = number(spec, "log_files");

    bool logs_complete = !spec->log_name || (spec->log_file_size > 0 && spec->log_files > 0);
    return spec->boot_id && spec->mark && spec->paths[0] && spec->cwd && spec->args[0] &&
           logs_complete;
}

void dv_spec_release(struct dv_spec *spec) {
    munmap(spec->text, spec->text_size);
    munmap((void *)spec->slots, spec->slots_size);
    *spec = (struct dv_spec){0};
}
