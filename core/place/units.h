/* units.h - what a node gives out whole and by name: cores, and devices. They come in kits: one of
 * all its cores, and one for each model of device. */
#pragma once
#include "core/place/account.h"

/* Appends kits in the form that a profile holds them in. Their properties are sorted in place. */
void dv_kits_write(struct dv_buf *out, const struct dv_kit *kits, size_t count);

/* Whether a node's device kits have enough that match, in use or not. */
bool dv_kits_suit(struct dv_slice kits, const struct dv_unit_ask *wanted);
/* From -1 to 1: how well the best of the kits that match meets the affinities. */
float dv_kits_affinity(struct dv_slice kits, const struct dv_unit_ask *wanted);

/* Chooses free units for everything that the ask lists, in order, and adds their CPU to `cpu`. */
[[nodiscard]] bool dv_account_choose_units(const struct dv_account *account,
                                           const struct dv_ask *ask, struct dv_units *chosen,
                                           int64_t *cpu, struct dv_error *why);
