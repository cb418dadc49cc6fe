/* slabs.h - an allocator for one thread that makes and drops many small objects, and knows the size
 * of each when it frees it. Small objects share pages with others of their size, and have no
 * header; larger ones, and all of them under AddressSanitizer, come from malloc. */
#pragma once
#include "core/base/buf.h"

#include <sys/queue.h>

enum { DV_SLAB_CLASSES = 29 };

/* Zeroed: empty. It may not be moved once used. */
struct dv_slabs {
    LIST_HEAD(, dv_slab) with_room[DV_SLAB_CLASSES];
    size_t in_use;          /* pages */
    struct dv_buf spare;    /* pointers to empty pages that are resident */
    struct dv_buf released; /* and to those that are not */
    struct dv_buf regions;  /* and to the mappings that hold them all */
};

/* As realloc, and with the signature of a lua_Alloc. A `size` of 0 frees. NULL if memory is out. */
void *dv_slabs_resize(void *slabs, void *old, size_t old_size, size_t size);

/* Gives every empty page back to the system. */
void dv_slabs_trim(struct dv_slabs *slabs);

/* Frees all the small objects at once. */
void dv_slabs_free(struct dv_slabs *slabs);
