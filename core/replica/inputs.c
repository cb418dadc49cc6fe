/* What other threads hand to Raft's: connections, and snapshots that have been saved. */
#include "core/base/memory.h"
#include "core/replica/internal.h"

#include <unistd.h>

void dv_inputs_free(struct dv_replica *replica, struct dv_input *inputs) {
    for (struct dv_input *input = inputs, *next; input; input = next) {
        next = input->next;
        if (input->path)
            unlink(input->path); /* one that was wanted has another name by now */
        if (input->link)
            dv_link_free(input->link);
        if (input->members) {
            pthread_mutex_lock(&replica->lock);
            replica->saving = false;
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

void dv_replica_adopt(struct dv_replica *replica, int fd, const struct dv_raft_id *dialed,
                      struct dv_slice already_read, struct dv_tls *tls, uint64_t generation) {
    struct dv_link *link = dv_link_new(fd, dialed, already_read);
    link->tls = tls;
    link->generation = generation;
    dv_input_post(replica, (struct dv_input){.link = link});
}

void dv_replica_hang_up(struct dv_replica *replica, uint64_t generation) {
    dv_input_post(replica, (struct dv_input){.oldest_link = generation});
}
