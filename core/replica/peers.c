/* The links to other servers. Raft's thread reads and writes them itself, so that a write crosses
 * no further thread on its way to a follower. Somebody else makes the connections. */
#include "core/base/io.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/raft/wire.h"
#include "core/replica/internal.h"
#include "core/store/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>

enum { MOST_LINKS = 4 * DV_RAFT_MAX_MEMBERS };

/* A link that owes an answer for this long is closed, so that a fresh one is made. */
#define PATIENCE (3 * DV_SECOND)

/* Two servers may each have dialed the other. Both then use the one that the lower ID dialed. */
static struct dv_link *link_to(const struct dv_driver *driver, const struct dv_raft_id *id) {
    bool self_is_lower = strcmp(driver->head.owner.text, id->text) < 0;
    struct dv_link *found = NULL;
    for (struct dv_link *link = driver->links; link; link = link->next) {
        if (!link->greeted || link->broken || !dv_raft_id_equal(&link->peer, id))
            continue;
        if (link->dialed == self_is_lower)
            return link;
        found = found ? found : link;
    }
    return found;
}

bool dv_peers_contact(const struct dv_driver *driver, const struct dv_raft_id *id,
                      int64_t *heard_at) {
    for (const struct dv_link *link = driver->links; link; link = link->next) {
        if (link->heard_at > *heard_at && dv_raft_id_equal(&link->peer, id))
            *heard_at = link->heard_at;
    }
    return link_to(driver, id);
}

void dv_peers_add(struct dv_driver *driver, struct dv_link *link) {
    size_t count = 0;
    for (const struct dv_link *each = driver->links; each; each = each->next)
        count++;
    if (count >= MOST_LINKS) {
        dv_link_break(link, "there are %d already", MOST_LINKS);
        dv_link_free(link);
        return;
    }
    dv_link_greet(link, &driver->head.owner);
    link->next = driver->links;
    driver->links = link;
}

void dv_peers_hang_up(struct dv_driver *driver, uint64_t generation) {
    for (struct dv_link *link = driver->links; link; link = link->next)
        link->broken |= link->generation < generation;
}

void dv_peers_close(struct dv_driver *driver) {
    for (struct dv_link *link; (link = driver->links); dv_link_free(link))
        driver->links = link->next;
}

void dv_peers_wait(struct dv_driver *driver, int64_t timeout) {
    struct pollfd fds[MOST_LINKS + 1] = {{.fd = driver->bell, .events = POLLIN}};
    nfds_t count = 1;
    for (const struct dv_link *link = driver->links; link; link = link->next) {
        fds[count++] =
            (struct pollfd){link->fd, POLLIN | (dv_link_wants_to_write(link) ? POLLOUT : 0), 0};
        int64_t most = link->broken ? 0 : link->asked_at ? PATIENCE : timeout;
        timeout = timeout < 0 || most < timeout ? most : timeout;
    }
    if (timeout == 0 && count == 1)
        return;
    struct timespec limit = {timeout / DV_SECOND, timeout % DV_SECOND};
    ppoll(fds, count, timeout < 0 ? NULL : &limit, NULL);
    if (fds[0].revents)
        eventfd_read(driver->bell, &(eventfd_t){0});
    count = 1;
    for (struct dv_link *link = driver->links; link; link = link->next)
        link->readable |= (fds[count++].revents & ~POLLOUT) != 0;
}

static void take_chunk(struct dv_replica *replica, struct dv_link *link, struct dv_slice bytes) {
    if (link->sink < 0) {
        struct dv_buf path = {0};
        dv_buf_printf(&path, "%s/" DV_SNAPSHOT_PREFIX "incoming-%" PRIu64 "%c", replica->dir,
                      ++replica->driver.transfers, '\0');
        link->sink_path = path.data;
        link->sink = open(path.data, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    }
    if (link->sink < 0 || !dv_write_all(link->sink, bytes.data, bytes.len))
        dv_link_break(link, "%s: %s", link->sink_path, strerrordesc_np(errno));
    else if (replica->options.durable) /* or the sync at the end would be a long stall */
        sync_file_range(link->sink, 0, 0, SYNC_FILE_RANGE_WRITE);
}

/* The path of the snapshot that the link has received, once it is checked and synced. */
static char *finish_snapshot(const struct dv_replica *replica, struct dv_link *link,
                             struct dv_raft_position at) {
    struct dv_applied applied;
    struct dv_error err;
    if (!dv_snapshot_inspect(link->sink, &applied, &(struct dv_snapshot_contents){0}, &err) ||
        !((applied.index == at.index && applied.term == at.term) ||
          dv_fail(&err, "it is not the one that was announced")) ||
        !(!replica->options.durable || fsync(link->sink) == 0 || dv_fail_errno(&err, "syncing"))) {
        dv_link_break(link, "the snapshot that it sent: %s", err.message);
        return NULL;
    }
    char *path = link->sink_path;
    close(link->sink);
    link->sink = -1;
    link->sink_path = NULL;
    link->owes_receipt = true;
    return path;
}

static void note_sender(const struct dv_driver *driver, struct dv_link *link, uint64_t cluster) {
    uint64_t own = driver->head.durable.cluster;
    bool foreign = own && cluster && own != cluster;
    if (foreign && !link->foreign)
        dv_log(DV_LOG_ERROR, "raft",
               "ignoring server %s: it has the data of another cluster, or of this one before a "
               "recovery",
               link->peer.text);
    link->foreign = foreign;
    if (!foreign)
        link->heard_at = dv_clock_steady();
}

static struct dv_input *take_message(struct dv_replica *replica, struct dv_link *link,
                                     bool is_snapshot, struct dv_slice bytes) {
    struct dv_raft_message *message = dv_raft_decode(bytes);
    char *path = NULL;
    if (!message || (message->kind == DV_RAFT_SNAPSHOT) != is_snapshot ||
        !dv_raft_id_equal(&message->from, &link->peer))
        dv_link_break(link, "it sent no Raft message of format %d", DV_RAFT_WIRE_FORMAT);
    else if (is_snapshot)
        path = finish_snapshot(replica, link, message->at);
    if (!message || link->broken) {
        free(message);
        free(path);
        return NULL;
    }
    note_sender(&replica->driver, link, message->cluster);
    struct dv_input *input = dv_alloc(1, sizeof *input);
    *input = (struct dv_input){.message = message, .path = path};
    return input;
}

static void end_sending(const struct dv_driver *driver, struct dv_link *link) {
    if (link->sending && driver->raft)
        dv_raft_snapshot_ended(driver->raft, &link->peer);
    link->sending = false;
}

static struct dv_input **read_link(struct dv_replica *replica, struct dv_link *link,
                                   struct dv_input **end) {
    enum dv_frame_kind kind;
    struct dv_slice body;
    dv_link_read(link);
    while (dv_link_next(link, &kind, &body)) {
        if (kind == DV_FRAME_CHUNK)
            take_chunk(replica, link, body);
        else if (kind == DV_FRAME_SNAPSHOT_TAKEN && link->source < 0)
            link->was_taken = true;
        else if (kind != DV_FRAME_MESSAGE && kind != DV_FRAME_SNAPSHOT)
            dv_link_break(link, "it sent a frame of the unexpected kind %d", kind);
        else if ((*end = take_message(replica, link, kind == DV_FRAME_SNAPSHOT, body)))
            end = &(*end)->next;
    }
    /* A peer that has the whole snapshot is silent while it checks it. */
    int64_t patience = link->sending && link->source < 0 ? 20 * PATIENCE : PATIENCE;
    if (link->asked_at && dv_clock_steady() - link->asked_at > patience)
        dv_link_break(link, "it does not answer");
    return end;
}

struct dv_input *dv_peers_read(struct dv_replica *replica) {
    struct dv_input *inputs = NULL, **end = &inputs;
    for (struct dv_link *link = replica->driver.links; link; link = link->next)
        end = read_link(replica, link, end);
    return inputs;
}

void dv_peers_reap(struct dv_driver *driver) {
    for (struct dv_link **at = &driver->links, *link; (link = *at);) {
        if (link->was_taken || link->broken)
            end_sending(driver, link);
        if (link->just_greeted && driver->raft) /* this may be what a majority was lacking */
            dv_raft_suspect(driver->raft, &(struct dv_raft_id){0});
        link->was_taken = link->just_greeted = false;
        if (!link->broken) {
            at = &link->next;
            continue;
        }
        *at = link->next;
        /* The kernel closes the connections of a process that dies, long before any timeout. */
        if (driver->raft && link->greeted && !link_to(driver, &link->peer))
            dv_raft_suspect(driver->raft, &link->peer);
        dv_link_free(link);
    }
}

static int open_snapshot(const struct dv_replica *replica, uint64_t index) {
    char *path = dv_snapshot_path(replica, index);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        dv_log(DV_LOG_ERROR, "raft", "cannot send %s: %s", path, strerrordesc_np(errno));
    free(path);
    return fd;
}

void dv_peers_send(struct dv_replica *replica, const struct dv_raft_message *message) {
    struct dv_link *link = link_to(&replica->driver, &message->to);
    bool is_snapshot = message->kind == DV_RAFT_SNAPSHOT;
    int source = link && is_snapshot ? open_snapshot(replica, message->at.index) : -1;
    if (is_snapshot && source < 0)
        dv_raft_snapshot_ended(replica->driver.raft, &message->to);
    else if (link)
        dv_link_queue_message(link, message, source);
}

void dv_peers_write(struct dv_driver *driver, bool step_is_over) {
    for (struct dv_link *link = driver->links; link; link = link->next) {
        /* After Raft's own answers, so that the leader takes no earlier refusal for a failure. */
        if (link->owes_receipt && step_is_over) {
            dv_link_queue(link, DV_FRAME_SNAPSHOT_TAKEN, DV_SLICE(""));
            link->owes_receipt = false;
        }
        dv_link_write(link);
    }
}
