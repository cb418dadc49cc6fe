#include "core/place/trial.h"

#include "core/base/memory.h"
#include "core/place/units.h"

struct dv_trial dv_trial_new(struct dv_placer *placer, const struct dv_ask *ask) {
    return (struct dv_trial){
        .placer = placer, .ask = ask, .ports = dv_alloc(ask->port_count, sizeof(struct dv_port))};
}

bool dv_trial_passes(struct dv_trial *trial, const struct dv_account *account,
                     struct dv_error *why) {
    const struct dv_ask *ask = trial->ask;
    struct dv_use *use = &trial->use;
    uint64_t *random = &trial->placer->random;
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    *use = (struct dv_use){.priority = ask->priority};
    memcpy(use->amounts, ask->amounts, sizeof use->amounts);
    if (!dv_account_choose_ports(account, ask, *random, trial->ports, why) ||
        !dv_account_choose_units(account, ask, &trial->units, &use->amounts[DV_CPU], why) ||
        !dv_account_fits(account, use, why))
        return false;
    use->ports = trial->ports;
    use->port_count = ask->port_count;
    use->units = trial->units.list;
    use->unit_count = trial->units.count;
    return true;
}

void dv_trial_free(struct dv_trial *trial) {
    free(trial->ports);
    free(trial->units.list);
}
