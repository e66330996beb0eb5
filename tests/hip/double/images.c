// SPDX-License-Identifier: MIT
/* The plug-in's code objects, for the double: each is "WARP:LIBRARY", for a library beside it. */
#include <stddef.h>

#include "hip/images.h"
#include "hip/kernels/list.h"

#define X(family) \
	{ "gfx90a", #family, "64:" #family ".so" }, { "gfx1100", #family, "32:" #family ".so" },

const struct weft_hip_image weft_hip_images[] = { WEFT_HIP_FAMILIES(X){ NULL } };
const char weft_hip_targets[] = "gfx90a gfx1100";
