/* redo.h - a small append to the log, made durable with one sync in place of LMDB's two.
 *
 * LMDB syncs a commit's pages, and then the header that points to them. A small append leaves that
 * header for the next commit to sync, and puts a sealed copy of its entries in the same file, where
 * the first sync covers it. If the machine stops in between, LMDB is whole but lacks the last
 * commit or two, and they are made again from their copies.
 *
 * The copies take turns in the unused sectors of LMDB's two header pages. By the time one is
 * overwritten, its commit's header is on the disk. Only the log's writing thread may call these. */
#pragma once
#include "core/base/buf.h"
#include "core/raft/raft.h"
#include "core/store/db.h"

enum { DV_REDO_MOST_ENTRIES = 32 };

/* Copies the entries of `write`, for the commit that has this ID. False if they do not fit, or
 * cannot be written. */
bool dv_redo_put(const struct dv_db *log, uint64_t commit, const struct dv_raft_write *write);

/* After a commit has failed. False if its copy may still be on the disk. */
bool dv_redo_erase(const struct dv_db *log, uint64_t commit);

/* A copy as it was read. `write` points into the rest. */
struct dv_redo {
    struct dv_raft_write write;
    struct dv_raft_entry entries[DV_REDO_MOST_ENTRIES];
    char room[4096 - 512];
};

/* Looks for the copy of the commit that follows the log's last. `write.count` is 0 if there is
 * none.
 */
[[nodiscard]] bool dv_redo_find(const struct dv_db *log, struct dv_redo *redo,
                                struct dv_error *err);
