/* SPDX-License-Identifier: MIT */
/* The HIP runtime: ROCm's own, or its calls on top of NVIDIA's driver. */
#ifndef WEFT_HIP_RUNTIME_H
#define WEFT_HIP_RUNTIME_H

#ifdef WEFT_HIP_NVIDIA
#include "hip/nvidia.h"
#else
#include <hip/hip_runtime_api.h>

/* ROCm 5 may run a module's launch in place of capturing it. */
#define WEFT_HIP_GRAPH_VERSION 60000000
/* If two forked streams wait for each other in a capture, ending it overflows ROCm's stack. */
#define WEFT_HIP_CAPTURES_MUTUAL_WAITS 0
#endif

#endif
