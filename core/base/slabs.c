#include "core/base/slabs.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
enum { LARGEST = 0 };
#else
enum { LARGEST = 1024 };
#endif

/* Sizes go up in fine steps to FINE_LIMIT, and then in coarse ones. */
enum { FINE = 16, FINE_LIMIT = 256, COARSE = 64 };
enum { PAGE = 16 << 10, REGION = 4 << 20, HEADER = 64, LEAST_SPARE = 32 };

/* The head of a page. A slot is first handed out from `fresh`, so a page is touched only as used.
 */
struct dv_slab {
    LIST_ENTRY(dv_slab) link;
    void *freed; /* each free slot points to the next */
    char *fresh;
    unsigned size, used, capacity;
};
_Static_assert(sizeof(struct dv_slab) <= HEADER, "the slots follow the header");

static size_t class_of(size_t size) {
    return size <= FINE_LIMIT ? (size + FINE - 1) / FINE
                              : FINE_LIMIT / FINE + (size - FINE_LIMIT + COARSE - 1) / COARSE;
}

static void push(struct dv_buf *stack, void *pointer) {
    dv_buf_append(stack, &pointer, sizeof pointer);
}

static void *pop(struct dv_buf *stack) {
    void *pointer = NULL;
    if (stack->len > 0) {
        stack->len -= sizeof pointer;
        memcpy(&pointer, stack->data + stack->len, sizeof pointer);
    }
    return pointer;
}

static void add_region(struct dv_slabs *slabs) {
    char *region = mmap(NULL, REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
        return;
    madvise(region, REGION, MADV_NOHUGEPAGE);
    push(&slabs->regions, region);
    char *first = region + -(uintptr_t)region % PAGE;
    for (size_t page = (size_t)(region + REGION - first) / PAGE; page-- > 0;)
        push(&slabs->released, first + page * PAGE);
}

static struct dv_slab *add_page(struct dv_slabs *slabs, size_t size) {
    if (slabs->spare.len == 0 && slabs->released.len == 0)
        add_region(slabs);
    struct dv_slab *page = pop(slabs->spare.len > 0 ? &slabs->spare : &slabs->released);
    if (!page)
        return NULL;
    size_t step = size <= FINE_LIMIT ? FINE : COARSE;
    *page = (struct dv_slab){.fresh = (char *)page + HEADER,
                             .size = (unsigned)((size + step - 1) / step * step)};
    page->capacity = (PAGE - HEADER) / page->size;
    LIST_INSERT_HEAD(&slabs->with_room[class_of(size)], page, link);
    slabs->in_use++;
    return page;
}

static void release_beyond(struct dv_slabs *slabs, size_t kept) {
    while (slabs->spare.len > kept * sizeof(void *)) {
        void *page = pop(&slabs->spare);
        madvise(page, PAGE, MADV_DONTNEED);
        push(&slabs->released, page);
    }
}

static void *take(struct dv_slabs *slabs, size_t size) {
    if (size > LARGEST)
        return malloc(size);
    struct dv_slab *page = LIST_FIRST(&slabs->with_room[class_of(size)]);
    if (!page && !(page = add_page(slabs, size)))
        return NULL;
    void *slot = page->freed;
    if (slot) {
        page->freed = *(void **)slot;
        __builtin_prefetch(page->freed, 1); /* it has long left the cache, and is wanted soon */
    } else {
        slot = page->fresh;
        page->fresh += page->size;
    }
    if (++page->used == page->capacity)
        LIST_REMOVE(page, link);
    return slot;
}

static void give_back(struct dv_slabs *slabs, void *slot, size_t size) {
    if (size > LARGEST) {
        free(slot);
        return;
    }
    struct dv_slab *page = (struct dv_slab *)((char *)slot - (uintptr_t)slot % PAGE);
    *(void **)slot = page->freed;
    page->freed = slot;
    if (page->used-- == page->capacity)
        LIST_INSERT_HEAD(&slabs->with_room[class_of(size)], page, link);
    if (page->used > 0)
        return;
    LIST_REMOVE(page, link);
    push(&slabs->spare, page);
    /* A collected heap soon grows to twice its size again. */
    release_beyond(slabs, --slabs->in_use + LEAST_SPARE);
}

void *dv_slabs_resize(void *slabs, void *old, size_t old_size, size_t size) {
    if (!old)
        return size > 0 ? take(slabs, size) : NULL;
    void *moved = NULL;
    if (size > 0) {
        if (old_size > LARGEST && size > LARGEST)
            return realloc(old, size);
        if (class_of(old_size) == class_of(size))
            return old;
        if (!(moved = take(slabs, size)))
            return NULL;
        memcpy(moved, old, size < old_size ? size : old_size);
    }
    give_back(slabs, old, old_size);
    return moved;
}

void dv_slabs_trim(struct dv_slabs *slabs) {
    release_beyond(slabs, 0);
}

void dv_slabs_free(struct dv_slabs *slabs) {
    for (void *region; (region = pop(&slabs->regions));)
        munmap(region, REGION);
    dv_buf_free(&slabs->spare);
    dv_buf_free(&slabs->released);
    dv_buf_free(&slabs->regions);
    *slabs = (struct dv_slabs){0};
}
