/* What other threads hand to Raft's: messages, finished snapshots, and operators' orders. */
#include "core/base/memory.h"
#include "core/raft/wire.h"
#include "core/replica/internal.h"
#include "core/store/snapshot.h"

#include <fcntl.h>
#include <unistd.h>

void dv_inputs_free(struct dv_replica *replica, struct dv_input *inputs) {
    for (struct dv_input *input = inputs, *next; input; input = next) {
        next = input->next;
        if (input->path)
            unlink(input->path); /* one that was wanted has another name by now */
        if (input->answer || input->kind == DV_INPUT_SNAPSHOT_SAVED) {
            pthread_mutex_lock(&replica->lock);
            if (input->answer)
                *input->answer = input->accepted ? DV_ANSWER_YES : DV_ANSWER_NO;
            else
                replica->saving = false;
            pthread_cond_broadcast(&replica->answered);
            pthread_mutex_unlock(&replica->lock);
        }
        free(input->message);
        free(input->path);
        free(input->members);
        free(input);
    }
}

void dv_input_post(struct dv_replica *replica, struct dv_input input) {
    struct dv_input *posted = dv_alloc(1, sizeof input);
    *posted = input;
    pthread_mutex_lock(&replica->lock);
    bool stopping = replica->driver_stopping;
    if (!stopping) {
        *replica->inputs_end = posted;
        replica->inputs_end = &posted->next;
        dv_replica_poke_driver(replica);
    }
    pthread_mutex_unlock(&replica->lock);
    if (stopping)
        dv_inputs_free(replica, posted);
}

void dv_inputs_feed(struct dv_replica *replica, struct dv_input *inputs) {
    struct dv_raft *raft = replica->driver.raft;
    for (struct dv_input *input = inputs; input; input = input->next) {
        switch (input->kind) {
        case DV_INPUT_MESSAGE:
            dv_raft_receive(raft, input->message);
            break;
        case DV_INPUT_SNAPSHOT_ENDED:
            dv_raft_snapshot_ended(raft, &input->id);
            break;
        case DV_INPUT_MEMBERS:
            input->accepted = dv_raft_change_members(raft, input->members);
            break;
        case DV_INPUT_TRANSFER:
            input->accepted = dv_raft_transfer(raft, &input->id);
            break;
        case DV_INPUT_SNAPSHOT_SAVED: /* adopted between writes */
            break;
        }
    }
}

static bool check_snapshot(const struct dv_replica *replica, const char *path,
                           struct dv_raft_position at, struct dv_error *err) {
    struct dv_applied applied;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return dv_fail_errno(err, "%s", path);
    bool ok = dv_snapshot_inspect(fd, true, &applied, err) &&
              ((applied.index == at.index && applied.term == at.term) ||
               dv_fail(err, "it is not the snapshot that was announced")) &&
              (!replica->options.durable || fsync(fd) == 0 || dv_fail_errno(err, "syncing"));
    close(fd);
    return ok || dv_fail_within(err, "%s: ", path);
}

bool dv_replica_receive(struct dv_replica *replica, struct dv_slice bytes, const char *snapshot,
                        struct dv_error *err) {
    struct dv_raft_message *message = dv_raft_decode(bytes);
    bool ok = message && (message->kind == DV_RAFT_SNAPSHOT) == (snapshot != NULL);
    if (!ok)
        dv_fail(err, "not a Raft message of format %d", DV_RAFT_WIRE_FORMAT);
    if (ok && (!snapshot || check_snapshot(replica, snapshot, message->at, err))) {
        char *path = snapshot ? dv_copy(snapshot, strlen(snapshot)) : NULL;
        dv_input_post(
            replica, (struct dv_input){.kind = DV_INPUT_MESSAGE, .message = message, .path = path});
        return true;
    }
    if (snapshot)
        unlink(snapshot);
    free(message);
    return false;
}

void dv_replica_snapshot_ended(struct dv_replica *replica, const struct dv_raft_id *to) {
    dv_input_post(replica, (struct dv_input){.kind = DV_INPUT_SNAPSHOT_ENDED, .id = *to});
}

static bool ask(struct dv_replica *replica, struct dv_input input) {
    enum dv_answer answer = DV_ANSWER_PENDING;
    input.answer = &answer;
    dv_input_post(replica, input);
    pthread_mutex_lock(&replica->lock);
    while (*input.answer == DV_ANSWER_PENDING)
        pthread_cond_wait(&replica->answered, &replica->lock);
    pthread_mutex_unlock(&replica->lock);
    return answer == DV_ANSWER_YES;
}

bool dv_replica_change_members(struct dv_replica *replica, const struct dv_raft_members *next) {
    struct dv_raft_members *members = dv_alloc(1, sizeof *members);
    *members = *next;
    return ask(replica, (struct dv_input){.kind = DV_INPUT_MEMBERS, .members = members});
}

bool dv_replica_transfer(struct dv_replica *replica, const struct dv_raft_id *to) {
    return ask(replica, (struct dv_input){.kind = DV_INPUT_TRANSFER, .id = *to});
}
