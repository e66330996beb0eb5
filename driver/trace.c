// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The one definition of the tracepoints. */

#ifndef __CHECKER__
#define CREATE_TRACE_POINTS
#include "trace.h"
#endif
