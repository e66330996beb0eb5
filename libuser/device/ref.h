/* SPDX-License-Identifier: MIT */
/* Reference counts. */
#ifndef WEFT_DEVICE_REF_H
#define WEFT_DEVICE_REF_H

#include <stdatomic.h>
#include <stdbool.h>

static inline void weft_ref_get(atomic_size_t *refs)
{
	atomic_fetch_add_explicit(refs, 1, memory_order_relaxed);
}

/* Takes a reference unless the last one is gone. */
static inline bool weft_ref_try_get(atomic_size_t *refs)
{
	size_t seen = *refs;

	while (seen)
		if (atomic_compare_exchange_weak(refs, &seen, seen + 1))
			return true;
	return false;
}

/* Whether that was the last reference, in which case the others' writes are all visible. */
static inline bool weft_ref_put(atomic_size_t *refs)
{
	return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

#endif
