#include "privileges.h"

#include <grp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_GROUPS = 1024, MAX_CAPABILITIES = 64, CAPABILITY_FORMAT = 0x20080522 };

static bool change_user(const struct dv_spec *spec) {
    if (!spec->change_user)
        return true;
    gid_t groups[MAX_GROUPS];
    size_t count = 0;
    for (; count < MAX_GROUPS && spec->groups[count]; count++)
        groups[count] = (gid_t)strtoul(spec->groups[count], NULL, 10);
    return setgroups(count, groups) == 0 && setgid(spec->gid) == 0 && setuid(spec->uid) == 0;
}

/* Leaves in `wanted` those that this kernel has and the agent was allowed. */
static bool narrow_bounding_set(uint64_t *wanted) {
    for (unsigned long number = 0; number < MAX_CAPABILITIES; number++) {
        uint64_t bit = (uint64_t)1 << number;
        if (prctl(PR_CAPBSET_READ, number, 0UL, 0UL, 0UL) != 1)
            *wanted &= ~bit;
        else if (!(*wanted & bit) && prctl(PR_CAPBSET_DROP, number, 0UL, 0UL, 0UL) != 0)
            return false;
    }
    return true;
}

/* Only ambient capabilities outlast an exec by a user other than root. */
static bool hold_exactly(uint64_t wanted) {
    uint32_t low = (uint32_t)wanted, high = (uint32_t)(wanted >> 32);
    uint32_t header[] = {CAPABILITY_FORMAT, 0}, sets[] = {low, low, low, high, high, high};
    if (syscall(SYS_capset, header, sets) != 0)
        return false;
    for (unsigned long number = 0; number < MAX_CAPABILITIES; number++) {
        if ((wanted >> number & 1) &&
            prctl(PR_CAP_AMBIENT, (unsigned long)PR_CAP_AMBIENT_RAISE, number, 0UL, 0UL) != 0)
            return false;
    }
    return true;
}

bool dv_privileges_drop(const struct dv_spec *spec) {
    if (!spec->limit_capabilities)
        return change_user(spec);
    uint64_t wanted = spec->capabilities;
    return narrow_bounding_set(&wanted) && prctl(PR_SET_KEEPCAPS, 1UL, 0UL, 0UL, 0UL) == 0 &&
           change_user(spec) && hold_exactly(wanted) &&
           prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0;
}
