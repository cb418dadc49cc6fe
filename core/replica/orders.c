/* Founding, changes of members and handing over. Raft's thread works through them one at a time,
 * each against the members of that moment. All but dv_replica_order are called with the lock. */
#include "core/replica/internal.h"

#define LONGEST_TRANSFER (5 * DV_SECOND)

void dv_replica_order(struct dv_replica *replica, struct dv_order *order) {
    pthread_mutex_lock(&replica->lock);
    if (replica->driver_stopping) {
        order->done(order, dv_fail(&order->reason, DV_CLOSED));
    } else {
        struct dv_order **end = &replica->orders;
        while (*end)
            end = &(*end)->next;
        *end = order;
        dv_replica_poke_driver(replica);
    }
    pthread_mutex_unlock(&replica->lock);
}

static void finish(struct dv_replica *replica, bool ok) {
    struct dv_order *order = replica->orders;
    replica->orders = order->next;
    order->done(order, ok);
    if (replica->orders)
        dv_replica_poke_driver(replica);
}

static bool change_members(struct dv_raft *raft, struct dv_order *order) {
    struct dv_raft_members next = dv_raft_durable(raft)->members;
    const struct dv_raft_member *member = &order->member;
    int at = dv_raft_members_find(&next, &member->id);
    bool removing = order->kind == DV_ORDER_REMOVE;
    if (removing ? at < 0
                 : at >= 0 && next.list[at].voter == member->voter &&
                       strcmp(next.list[at].address, member->address) == 0)
        return true;
    if (removing)
        memmove(next.list + at, next.list + at + 1, (--next.count - (size_t)at) * sizeof *member);
    else if (at < 0 && next.count == DV_RAFT_MAX_MEMBERS)
        return dv_fail(&order->reason, "a cluster has at most %d servers", DV_RAFT_MAX_MEMBERS);
    else
        next.list[at < 0 ? next.count++ : (size_t)at] = *member;
    return dv_raft_change_members(raft, &next) ||
           dv_fail(&order->reason, "server %s is the only voter", member->id.text);
}

static void choose_successor(const struct dv_replica *replica, struct dv_raft_id *id) {
    const struct dv_raft_members *members = &replica->members;
    const struct dv_progress *best = NULL;
    for (size_t i = 0; i < members->count; i++) {
        const struct dv_progress *each = &replica->progress[i];
        if (!members->list[i].voter || !each->connected)
            continue;
        if (!best || each->match > best->match ||
            (each->match == best->match && each->heard_at > best->heard_at)) {
            best = each;
            *id = members->list[i].id;
        }
    }
}

static bool transfer(struct dv_replica *replica, struct dv_order *order) {
    struct dv_raft_id *id = &order->member.id;
    if (id->text[0] == '\0')
        choose_successor(replica, id);
    if (id->text[0] == '\0')
        return dv_fail(&order->reason, "no other voter is connected");
    order->deadline = dv_clock_steady() + LONGEST_TRANSFER;
    return dv_raft_id_equal(id, &replica->raft_status.leader) ||
           dv_raft_transfer(replica->driver.raft, id) ||
           dv_fail(&order->reason, "server %s is not a voter", id->text);
}

static bool start(struct dv_replica *replica, struct dv_order *order) {
    struct dv_raft *raft = replica->driver.raft;
    if (order->kind == DV_ORDER_BOOTSTRAP)
        return dv_raft_bootstrap(raft, order->founders) ||
               dv_fail(&order->reason, "this server belongs to a cluster already");
    if (replica->raft_status.role != DV_RAFT_LEADER)
        return dv_fail(&order->reason, DV_NOT_LEADER);
    if (!dv_raft_is_settled(raft))
        return true;
    order->term = replica->raft_status.term;
    return order->kind == DV_ORDER_TRANSFER ? transfer(replica, order)
                                            : change_members(raft, order);
}

/* A leader that cannot update its state can still send heartbeats, and would hold up every write.
 * The pause keeps servers that all have that fault from passing the lead round without rest. */
static void relieve_if_faulty(struct dv_replica *replica) {
    struct dv_driver *driver = &replica->driver;
    const struct dv_raft_status *status = &replica->raft_status;
    if (!replica->state_fault.message[0] || !driver->raft || status->role != DV_RAFT_LEADER ||
        status->transferring || dv_clock_steady() < driver->next_relief)
        return;
    struct dv_raft_id successor = {0};
    choose_successor(replica, &successor);
    if (successor.text[0] && dv_raft_transfer(driver->raft, &successor))
        driver->next_relief = dv_clock_steady() + DV_FAULT_PAUSE;
}

void dv_orders_start(struct dv_replica *replica) {
    relieve_if_faulty(replica);
    struct dv_order *order = replica->orders;
    if (order && order->term == 0 && replica->driver.raft && !start(replica, order))
        finish(replica, false);
    else if (order && order->kind == DV_ORDER_BOOTSTRAP)
        order->term = 1;
}

static void judge_transfer(struct dv_replica *replica, struct dv_order *order) {
    const struct dv_raft_status *raft = &replica->raft_status;
    if (dv_raft_id_equal(&raft->leader, &order->member.id))
        finish(replica, true);
    else if ((raft->leader.text[0] && !raft->transferring) || dv_clock_steady() > order->deadline)
        finish(replica,
               dv_fail(&order->reason, "server %s did not take over", order->member.id.text));
}

void dv_orders_judge(struct dv_replica *replica) {
    const struct dv_raft_status *raft = &replica->raft_status;
    const char *fault = replica->driver_stopping ? DV_CLOSED : replica->log_fault.message;
    while (replica->orders && !replica->driver.raft)
        finish(replica, dv_fail(&replica->orders->reason, "%s", fault));
    struct dv_order *order = replica->orders;
    if (!order || order->term == 0)
        return;
    if (order->kind == DV_ORDER_TRANSFER)
        judge_transfer(replica, order);
    else if (order->kind == DV_ORDER_BOOTSTRAP ||
             (raft->term == order->term && raft->commit >= replica->members.index))
        finish(replica, true);
    else if (raft->role != DV_RAFT_LEADER || raft->term != order->term)
        finish(replica,
               dv_fail(&order->reason, "leadership was lost before the change was committed"));
}
