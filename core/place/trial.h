/* trial.h - the full test of whether one copy fits a node, which also chooses what it would take.
 */
#pragma once
#include "core/place/table.h"

struct dv_trial {
    struct dv_placer *placer;
    const struct dv_ask *ask;
    struct dv_use use; /* after a trial that passed; it borrows from the node's profile */
    struct dv_port *ports;
    struct dv_units units;
};

struct dv_trial dv_trial_new(struct dv_placer *placer, const struct dv_ask *ask);
[[nodiscard]] bool dv_trial_passes(struct dv_trial *trial, const struct dv_account *account,
                                   struct dv_error *why);
void dv_trial_free(struct dv_trial *trial);

/* eviction.c: empties the account from its lowest priority up, as far as `most`, until a copy fits.
 * Returns the last priority that had to go, or -1 if that is not enough. */
int dv_trial_clear_room(struct dv_trial *trial, struct dv_account *account, int most);
