/* An operator's snapshots. One is restored through the log like any other write: staged in pieces,
 * then unpacked by a single entry. So every server takes it at the same index, or none does. */
#include "core/base/random.h"
#include "core/replica/internal.h"
#include "core/store/snapshot.h"
#include "core/store/stage.h"

#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

bool dv_replica_save(struct dv_replica *replica, int fd, struct dv_error *err) {
    struct dv_view view;
    if (!dv_replica_view(replica, &view, err))
        return false;
    bool ok = dv_snapshot_write(&view, fd, &replica->closing, err);
    dv_replica_end_view(replica, &view);
    return ok;
}

struct restore {
    struct dv_write write;
    sem_t answered;
    struct dv_stage stage;
};

static void on_answer(struct dv_write *write) {
    sem_post(&DV_CONTAINER(write, struct restore, write)->answered);
}

static bool stage_piece(void *context, struct dv_txn *txn, struct dv_slice piece,
                        struct dv_buf *reply) {
    (void)reply;
    const struct restore *restore = DV_CONTAINER(context, struct restore, write);
    return piece.len > 0 ? dv_stage_put(txn, restore->stage, piece)
                         : dv_stage_finish(txn, restore->stage);
}

static bool submit(struct dv_replica *replica, struct restore *restore, struct dv_slice piece,
                   struct dv_error *err) {
    struct dv_write *write = &restore->write;
    *write = (struct dv_write){.request = piece, .handler = stage_piece, .done = on_answer};
    dv_replica_submit(replica, write);
    while (sem_wait(&restore->answered) != 0 && errno == EINTR)
        continue;
    if (write->outcome == DV_OUTCOME_NOT_LEADER)
        dv_fail(err, DV_NOT_LEADER);
    else
        dv_fail(err, "%.*s", (int)write->reply.len, dv_buf_slice(&write->reply).data);
    dv_buf_free(&write->reply);
    return write->outcome == DV_OUTCOME_OK;
}

bool dv_replica_restore(struct dv_replica *replica, int fd, struct dv_error *err) {
    struct dv_applied applied;
    if (!dv_snapshot_inspect(fd, &applied, &(struct dv_snapshot_contents){0}, err))
        return false;
    struct restore restore = {0};
    struct dv_buf piece = {0};
    dv_random(&restore.stage.token, sizeof restore.stage.token);
    sem_init(&restore.answered, 0, 0);
    bool ok = true;
    for (ssize_t len = 1; ok && len > 0; restore.stage.piece++) {
        len = pread(fd, dv_buf_reserve(&piece, DV_STAGE_PIECE), DV_STAGE_PIECE,
                    (off_t)restore.stage.piece * DV_STAGE_PIECE);
        ok = len < 0 ? dv_fail_errno(err, "reading")
                     : submit(replica, &restore, (struct dv_slice){piece.data, (size_t)len}, err);
    }
    sem_destroy(&restore.answered);
    dv_buf_free(&piece);
    return ok;
}
