#include "core/exec/confine.h"

#include "core/base/io.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/landlock.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Of Landlock's versions 2 and 3, which are newer than some supported headers. */
    REFER = 1 << 13,
    TRUNCATE = 1 << 14,
    OF_VERSION_1 = REFER - 1,
    READ = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    WRITE = LANDLOCK_ACCESS_FS_WRITE_FILE | TRUNCATE,
    CREATE = LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR |
             LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REMOVE_FILE |
             LANDLOCK_ACCESS_FS_REMOVE_DIR | REFER,
    OF_FILES = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE | WRITE,
};

static bool allow(int rules, uint64_t handled, struct dv_allowance allowance) {
    int fd = open(allowance.path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return true;
    struct stat status;
    uint64_t access = (strchr(allowance.modes, 'r') ? READ : 0) |
                      (strchr(allowance.modes, 'w') ? WRITE : 0) |
                      (strchr(allowance.modes, 'c') ? CREATE : 0) |
                      (strchr(allowance.modes, 'x') ? LANDLOCK_ACCESS_FS_EXECUTE : 0);
    if (fstat(fd, &status) != 0 || !S_ISDIR(status.st_mode))
        access &= OF_FILES;
    struct landlock_path_beneath_attr rule = {.allowed_access = access & handled, .parent_fd = fd};
    bool added = rule.allowed_access == 0 ||
                 syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
    dv_close_quietly(fd);
    return added;
}

static bool limit_paths(const struct dv_confinement *confinement) {
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 1)
        return true;
    uint64_t handled = OF_VERSION_1 | (version >= 2 ? REFER : 0) | (version >= 3 ? TRUNCATE : 0);
    struct landlock_ruleset_attr attributes = {.handled_access_fs = handled};
    int rules = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    if (rules < 0)
        return false;
    bool ok = allow(rules, handled, (struct dv_allowance){".", "rwc"});
    for (size_t i = 0; ok && i < confinement->allowance_count; i++)
        ok = allow(rules, handled, confinement->allowances[i]);
    ok = ok && syscall(SYS_landlock_restrict_self, rules, 0) == 0;
    dv_close_quietly(rules);
    return ok;
}

/* Programs such as git use absolute paths, and the directories above the home may be closed to
 * the user. So it is given a short one, where that is possible. */
static const char *shorten(const char *home) {
    static const char SHORT[] = "/mnt";
    bool mounted = unshare(CLONE_NEWNS) == 0 &&
                   mount("none", "/", "none", MS_REC | MS_SLAVE, NULL) == 0 &&
                   mount(home, SHORT, "none", MS_BIND, NULL) == 0;
    return mounted ? SHORT : home;
}

bool dv_confine(const struct dv_confinement *confinement, struct dv_error *err) {
    bool root = geteuid() == 0;
    if (chdir(root ? shorten(confinement->home) : confinement->home) != 0)
        return dv_fail_errno(err, "%s", confinement->home);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        (confinement->limit_paths && !limit_paths(confinement)))
        return dv_fail_errno(err, "cannot limit access to files");
    if (root && (chown(".", confinement->uid, confinement->gid) != 0 || setgroups(0, NULL) != 0 ||
                 setgid(confinement->gid) != 0 || setuid(confinement->uid) != 0))
        return dv_fail_errno(err, "cannot become user %u", confinement->uid);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return true;
}
