/* privileges.h - the user and the capabilities of a task. */
#pragma once
#include "spec.h"

/* Becomes the spec's user. If it lists capabilities, the program that is executed next has exactly
 * those, and no way to gain more. False with errno set. */
[[nodiscard]] bool dv_privileges_drop(const struct dv_spec *spec);
