/* core.disk: file system work that can be slow, done on the thread pool. */
#include "core/base/io.h"
#include "core/base/memory.h"
#include "core/exec/tree.h"
#include "core/script/host.h"

#include <fcntl.h>
#include <sys/statvfs.h>

struct job {
    uv_work_t work;
    bool (*run)(struct job *job);
    int (*push_results)(lua_State *L, const struct job *job); /* NULL: just true */
    int callback;
    bool succeeded;
    struct dv_error err;
    struct statvfs usage;
    char path[];
};

static void work(uv_work_t *request) {
    struct job *job = (struct job *)request;
    job->succeeded = job->run(job);
}

static void finish(uv_work_t *request, int status) {
    (void)status;
    struct job *job = (struct job *)request, result = *job;
    struct dv_host *host = request->loop->data;
    free(job);
    if (!host->L)
        return;
    lua_State *L = dv_callback_push(host, result.callback);
    dv_callback_drop(host, &result.callback);
    int count = 1;
    if (!result.succeeded)
        count = dv_push_failure(L, &result.err);
    else if (result.push_results)
        count = result.push_results(L, &result);
    else
        lua_pushboolean(L, true);
    dv_callback_run(host, count);
}

/* The arguments are a path and a callback. */
static int submit(lua_State *L, struct job plan) {
    const char *path = dv_check_text(L, 1);
    plan.callback = dv_callback_keep(L, 2);
    size_t size = strlen(path) + 1;
    struct job *job = dv_alloc(1, sizeof *job + size);
    *job = plan;
    memcpy(job->path, path, size);
    uv_queue_work(&dv_host_of(L)->loop, &job->work, work, finish);
    return 0;
}

static bool run_sync(struct job *job) {
    int fd = open(job->path, O_RDONLY | O_CLOEXEC);
    bool synced = fd >= 0 && fsync(fd) == 0;
    if (fd >= 0)
        dv_close_quietly(fd);
    return synced || dv_fail_errno(&job->err, "%s", job->path);
}

static bool run_remove(struct job *job) {
    return dv_tree_remove(job->path, &job->err);
}

static bool run_usage(struct job *job) {
    return statvfs(job->path, &job->usage) == 0 || dv_fail_errno(&job->err, "%s", job->path);
}

static int push_usage(lua_State *L, const struct job *job) {
    const struct statvfs *usage = &job->usage;
    const struct {
        const char *name;
        uint64_t value;
    } fields[] = {
        {"size", usage->f_blocks * usage->f_frsize},
        {"free", usage->f_bfree * usage->f_frsize},
        {"available", usage->f_bavail * usage->f_frsize},
        {"inodes", usage->f_files},
        {"free_inodes", usage->f_ffree},
    };
    lua_createtable(L, 0, DV_COUNT(fields));
    for (size_t i = 0; i < DV_COUNT(fields); i++) {
        lua_pushinteger(L, (lua_Integer)fields[i].value);
        lua_setfield(L, -2, fields[i].name);
    }
    return 1;
}

static int disk_sync(lua_State *L) {
    return submit(L, (struct job){.run = run_sync});
}

static int disk_remove(lua_State *L) {
    return submit(L, (struct job){.run = run_remove});
}

static int disk_usage(lua_State *L) {
    return submit(L, (struct job){.run = run_usage, .push_results = push_usage});
}

int luaopen_core_disk(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"sync", disk_sync}, {"remove", disk_remove}, {"usage", disk_usage}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
