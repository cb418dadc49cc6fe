#include "core/replica/redo.h"

#include "core/base/binary.h"
#include "core/store/seal.h"

#include <unistd.h>

/* A copy is two bytes of length, and then that many, sealed with its commit's ID. */
enum { ROOM = sizeof((struct dv_redo){0}.room), HEADER_SECTOR = 512, LENGTH = 2 };

static int place_of(const struct dv_db *log, uint64_t commit, off_t *offset) {
    int fd;
    MDB_stat tree;
    mdb_env_get_fd(log->env, &fd);
    mdb_env_stat(log->env, &tree);
    *offset = (off_t)(commit % 2 * tree.ms_psize + HEADER_SECTOR);
    return fd;
}

bool dv_redo_put(const struct dv_db *log, uint64_t commit, const struct dv_raft_write *write) {
    size_t least = 0;
    for (size_t i = 0; i < write->count; i++)
        least += write->entries[i].data.len;
    if (write->count == 0 || write->count > DV_REDO_MOST_ENTRIES || least > ROOM)
        return false;
    struct dv_buf copy = {0};
    dv_buf_append(&copy, (char[LENGTH + DV_SEAL_SIZE]){0}, LENGTH + DV_SEAL_SIZE);
    dv_put_uint(&copy, write->first);
    for (size_t i = 0; i < write->count; i++) {
        dv_put_uint(&copy, write->entries[i].term);
        dv_put_uint(&copy, write->entries[i].kind);
        dv_put_bytes(&copy, write->entries[i].data);
    }
    size_t len = copy.len - LENGTH;
    copy.data[0] = (char)(len & 0xff);
    copy.data[1] = (char)(len >> 8);
    dv_seal(copy.data + LENGTH, len, commit);
    off_t offset;
    int fd = place_of(log, commit, &offset);
    bool ok = copy.len <= ROOM && pwrite(fd, copy.data, copy.len, offset) == (ssize_t)copy.len;
    dv_buf_free(&copy);
    return ok;
}

bool dv_redo_erase(const struct dv_db *log, uint64_t commit) {
    off_t offset;
    int fd = place_of(log, commit, &offset);
    return pwrite(fd, (char[LENGTH]){0}, LENGTH, offset) == LENGTH && fdatasync(fd) == 0;
}

bool dv_redo_find(const struct dv_db *log, struct dv_redo *redo, struct dv_error *err) {
    MDB_envinfo info;
    mdb_env_info(log->env, &info);
    uint64_t commit = info.me_last_txnid + 1;
    off_t offset;
    int fd = place_of(log, commit, &offset);
    *redo = (struct dv_redo){.write.entries = redo->entries};
    if (pread(fd, redo->room, ROOM, offset) < 0)
        return dv_fail_errno(err, "reading %s", log->path);
    size_t len = (size_t)(uint8_t)redo->room[0] | (size_t)(uint8_t)redo->room[1] << 8;
    struct dv_reader in = {0};
    /* One that is torn was never acknowledged, and an older one is sealed with another ID. */
    if (len > ROOM - LENGTH ||
        !dv_unseal((struct dv_slice){redo->room + LENGTH, len}, commit, &in.rest))
        return true;
    redo->write.first = dv_take_uint(&in);
    while (in.rest.len > 0 && !in.failed && redo->write.count < DV_REDO_MOST_ENTRIES) {
        struct dv_raft_entry *entry = &redo->entries[redo->write.count++];
        entry->term = dv_take_uint(&in);
        entry->kind = (enum dv_raft_entry_kind)dv_take_at_most(&in, DV_RAFT_DATA);
        entry->data = dv_take_bytes(&in);
    }
    return dv_took_all(&in) ||
           dv_fail(err, "%s is corrupt: the copy of its last entries is malformed", log->path);
}
