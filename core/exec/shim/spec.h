/* spec.h - what the agent asks a shim to run. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The strings and lists point into mappings that dv_spec_release gives back, so that a large
 * environment costs nothing while the task runs. */
struct dv_spec { // NOLINT(clang-analyzer-optin.performance.Padding): there is one, grouped by topic
    const char *boot_id;
    uint64_t mark;
    bool durable; /* sync the exit status */

    const char *note; /* a line for the record */
    bool visit;       /* see visit.h */
    bool join_namespaces;

    char **paths; /* the first that can be executed is the program */
    const char *cwd;
    char **args; /* lists end in NULL */
    char **env;

    char **cgroups;           /* the files through which to join them */
    const char *birth_cgroup; /* a version 2 directory that stands for all of those */
    const char *oom_score_adj;
    uint64_t file_limit; /* 0: the same as the agent's */
    bool change_user;
    uint32_t uid, gid;
    char **groups;
    bool limit_capabilities;
    uint64_t capabilities;

    const char *network; /* the path of a namespace */
    const char *hostname;
    bool private_pids, private_ipc;
    const char *root;
    bool no_pivot;
    /* In threes: the kind, the source and the target. A kind is "merge", "hide", "point" (only make
     * the mount point), or "read" or "write" with any of ",device", ",slave" and ",shared". */
    char **binds;

    const char *log_name; /* NULL: output is dropped */
    uint64_t log_file_size;
    uint64_t log_files;

    char *text;
    size_t text_size;
    char **slots;
    size_t slots_size;
};

/* Read the spec from `fd`. False if it cannot be mapped or lacks a required entry. */
[[nodiscard]] bool dv_spec_load(struct dv_spec *spec, int fd);
void dv_spec_release(struct dv_spec *spec);
