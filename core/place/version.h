/* version.h - whether a version meets a list of requirements, such as ">= 1.2, < 2". */
#pragma once
#include "core/base/slice.h"

/* With `semver`, prereleases are simply ordered and there is no "~>". Without it, a prerelease is
 * only ordered against a prerelease of the same version. Malformed text meets nothing. */
bool dv_version_meets(struct dv_slice version, struct dv_slice requirements, bool semver);
