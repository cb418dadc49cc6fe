#include "core/base/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static bool load(const struct dv_library *library, struct dv_error *err) {
    void *handle = NULL;
    for (const char *const *file = library->files; *file && !handle; file++)
        handle = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return dv_fail(err, "cannot load %s: is it installed?", library->files[0]);
    for (const struct dv_symbol *symbol = library->symbols; symbol->name; symbol++) {
        void *address = dlsym(handle, symbol->name);
        if (!address) {
            dlclose(handle);
            return dv_fail(err, "%s has no %s", library->files[0], symbol->name);
        }
        memcpy(symbol->slot, &address, sizeof address);
    }
    return true;
}

bool dv_library_load(struct dv_library *library, struct dv_error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool loaded = library->loaded = library->loaded || load(library, err);
    pthread_mutex_unlock(&lock);
    return loaded;
}
