/* log.h - Raft's log and its durable state in one LMDB file. Every record is checksummed, and each
 * write is all or nothing. One thread writes; any may read, through a view of `db`. */
#pragma once
#include "core/raft/raft.h"
#include "core/store/db.h"

#define DV_LOG_FILE "log.mdb"

enum { DV_LOG_FORMAT = 1, DV_BOOT_ID_SIZE = 64 };

/* What the log says of itself. All zero in a new one. */
struct dv_log_head {
    struct dv_raft_id owner;
    /* The boot of the machine in which the state file was last open; empty after a clean stop. */
    char boot[DV_BOOT_ID_SIZE];
    struct dv_raft_durable durable;
};

[[nodiscard]] bool dv_log_read_head(struct dv_view *log, struct dv_log_head *head,
                                    struct dv_error *err);
/* `base` is the head's. */
[[nodiscard]] bool dv_log_read_last(struct dv_view *log, struct dv_raft_position base,
                                    struct dv_raft_position *last, struct dv_error *err);
/* An entry that is missing or fails its checksum is an error. */
[[nodiscard]] bool dv_log_read(struct dv_view *log, uint64_t index, struct dv_raft_entry *entry,
                               struct dv_error *err);

/* Stores `head` and the entries of `write`, either of which may be NULL. */
[[nodiscard]] bool dv_log_write(const struct dv_db *log, const struct dv_log_head *head,
                                const struct dv_raft_write *write, struct dv_error *err);

/* As dv_log_write with no head, and with one sync if the entries are few (redo.h). After a failure,
 * `in_doubt` says whether they may yet be there at the next start. */
[[nodiscard]] bool dv_log_append(const struct dv_db *log, const struct dv_raft_write *write,
                                 bool *in_doubt, struct dv_error *err);

/* Restores the appends that LMDB lost when the machine stopped. Call it before any other write. */
[[nodiscard]] bool dv_log_redo(const struct dv_db *log, struct dv_error *err);

/* Removes a bounded number of the entries up to `base`, and says whether any are left. */
[[nodiscard]] bool dv_log_sweep(const struct dv_db *log, uint64_t base, bool *more,
                                struct dv_error *err);
