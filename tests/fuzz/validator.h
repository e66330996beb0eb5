/* SPDX-License-Identifier: MIT */
/* The inputs of validator_fuzz: a struct setting, and then a program. */
#ifndef WEFT_FUZZ_VALIDATOR_H
#define WEFT_FUZZ_VALIDATOR_H

#include <stdlib.h>

#include "cpu/arch.h"
#include "cpu/engine.h"

/* Each member is taken modulo the number of its choices. */
struct setting {
	uint8_t variant;
	uint8_t small_caches;
	uint8_t fill; /* what the tensors hold */
	uint8_t one_region; /* every slot gets the same memory */
	uint8_t tile_by_tile;
	uint8_t pad[3];
};

static inline struct weft_engine *engine_create(const struct cpu_variant *variant,
						bool small_caches)
{
	const struct cpu_machine machine = {
		.variant = variant,
		.caches = { small_caches ? 16 << 10 : 48 << 10,
			    small_caches ? 128 << 10 : 2 << 20 },
	};
	const struct weft_engine_options options = { .threads = 1 };
	struct weft_engine *engine;
	char why[128];

	if (weft_cpu_engine_create_for(&machine, &options, &engine, why, sizeof(why)))
		abort();
	return engine;
}

#endif
