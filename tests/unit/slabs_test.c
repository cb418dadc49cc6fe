#include "core/base/slabs.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

enum { OBJECTS = 20000, STEPS = 200000, LARGEST_TRIED = 1500 };

static void objects_keep_their_bytes_and_pages_are_given_back(void **state) {
    (void)state;
    static struct {
        unsigned char *data;
        size_t size;
    } objects[OBJECTS];
    struct dv_slabs slabs = {0};
    unsigned seed = 1;
    for (size_t step = 0; step < STEPS + OBJECTS; step++) {
        bool ending = step >= STEPS;
        size_t which = ending ? step - STEPS : (size_t)rand_r(&seed) % OBJECTS;
        size_t size = ending || step % 4 == 0 ? 0 : (size_t)rand_r(&seed) % LARGEST_TRIED;
        size_t old_size = objects[which].size;
        unsigned char expected[LARGEST_TRIED];
        memset(expected, (int)(which % 251), sizeof expected);
        if (old_size > 0)
            assert_memory_equal(objects[which].data, expected, old_size);
        unsigned char *data = dv_slabs_resize(&slabs, objects[which].data, old_size, size);
        assert_true((data != NULL) == (size > 0) && (uintptr_t)data % 16 == 0);
        if (data && size > old_size)
            memcpy(data + old_size, expected, size - old_size);
        objects[which].data = data;
        objects[which].size = size;
    }
    assert_int_equal(slabs.in_use, 0);
    dv_slabs_trim(&slabs);
    assert_int_equal(slabs.spare.len, 0);
    dv_slabs_free(&slabs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_keep_their_bytes_and_pages_are_given_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
