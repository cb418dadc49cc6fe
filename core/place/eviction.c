/* Making room on one node. Nothing here changes the store. */
#include "core/base/memory.h"
#include "core/place/trial.h"

static bool fits(struct dv_trial *trial, const struct dv_account *account) {
    struct dv_error why;
    for (int i = 0; i < DV_DIMENSIONS; i++) {
        if (account->used[i] + trial->ask->amounts[i] > account->profile.capacity[i])
            return false;
    }
    return dv_trial_passes(trial, account, &why);
}

int dv_trial_clear_room(struct dv_trial *trial, struct dv_account *account, int most) {
    for (int priority; (priority = dv_account_lowest(account)) <= most;) {
        dv_account_drop(account, (uint16_t)priority);
        if (fits(trial, account))
            return priority;
    }
    return -1;
}

/* How far a use is from what the node is still short of, in shares of what is asked for. */
static double distance(const struct dv_account *account, const struct dv_ask *ask,
                       const struct dv_use *use) {
    double sum = 0;
    for (int i = 0; i < DV_DIMENSIONS; i++) {
        int64_t lack = account->used[i] + ask->amounts[i] - account->profile.capacity[i];
        double miss = (double)(lack - use->amounts[i]) / (double)(ask->amounts[i] + 1);
        sum += lack > 0 ? miss * miss : 0;
    }
    return sum;
}

/* Moves the next to evict to the front of `order`. */
static void bring_forward(const struct dv_account *account, const struct dv_ask *ask,
                          const struct dv_holder *holders, size_t *order, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        const struct dv_holder *a = &holders[order[i]], *b = &holders[order[best]];
        int x = a->leaving ? -1 : a->use.priority, y = b->leaving ? -1 : b->use.priority;
        if (x < y || (x == y && distance(account, ask, &a->use) < distance(account, ask, &b->use)))
            best = i;
    }
    size_t first = order[0];
    order[0] = order[best];
    order[best] = first;
}

bool dv_place_evict(struct dv_placer *placer, struct dv_txn *txn, struct dv_slice id,
                    const struct dv_ask *ask, struct dv_holder *holders, size_t count) {
    struct dv_trial trial = dv_trial_new(placer, ask);
    struct dv_account account;
    size_t *order = dv_alloc(count, sizeof *order), taken = 0;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    bool known = dv_account_load(&account, &txn->view, placer->table, id);
    bool enough = known && fits(&trial, &account);
    for (; known && !enough && taken < count; taken++) {
        bring_forward(&account, ask, holders, order + taken, count - taken);
        dv_account_give(&account, &holders[order[taken]].use);
        enough = fits(&trial, &account);
    }
    /* A later choice may have made an earlier one needless. */
    while (enough && taken-- > 0) {
        struct dv_holder *holder = &holders[order[taken]];
        dv_account_take(&account, &holder->use);
        holder->evicted = !fits(&trial, &account);
        if (holder->evicted)
            dv_account_give(&account, &holder->use);
    }
    free(order);
    dv_account_free(&account);
    dv_trial_free(&trial);
    return enough;
}
