// SPDX-License-Identifier: MIT
/* The plug-in's code objects, for the double: each is the name of a library beside it. */
#include <stddef.h>

#include "hip/images.h"
#include "hip/kernels/list.h"

#define X(family) { "gfx90a", #family, #family "-64.so" }, { "gfx1100", #family, #family "-32.so" },

const struct weft_hip_image weft_hip_images[] = { WEFT_HIP_FAMILIES(X){ NULL } };
const char weft_hip_targets[] = "gfx90a gfx1100";
