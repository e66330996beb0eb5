// SPDX-License-Identifier: MIT
/* An engine with memory of its own, whose jobs take as long, or fail as badly, as a test likes. */
#include <stdatomic.h>
#include <unistd.h>

#include "core/engine.h"
#include "daemon/weftd.h"
#include "engine.h"

#define PAUSE_US 20
#define GRIND_NS 3000000
#define GRIND_PAUSE_US 10000

static atomic_uint nr_slices;

static void destroy(struct weft_engine *engine)
{
}

static int alloc(struct weft_engine *engine, uint64_t size, uintptr_t *address)
{
	*address = WEFT_CMD_REGION_ALIGN;
	return 0;
}

static void free_memory(struct weft_engine *engine, uintptr_t address)
{
}

/* Having these makes weftd treat it as an engine that pins pages. */
static int map(struct weft_engine *engine, void *data, uint64_t size, void **mapping)
{
	return 0;
}

static void unmap(struct weft_engine *engine, void *mapping)
{
}

static int prepare(struct weft_engine *engine, const struct weft_code *code, void **prepared)
{
	unsigned int before = nr_slices;

	while (code->nr_slots == MOCK_SLOW_SLOTS && nr_slices == before)
		usleep(1000);
	return 0;
}

static void release(struct weft_engine *engine, void *prepared)
{
}

static void grind(void)
{
	uint64_t end = weftd_clock_ns(CLOCK_THREAD_CPUTIME_ID) + GRIND_NS;

	while (weftd_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		;
	usleep(GRIND_PAUSE_US);
}

static void start(struct weft_engine *engine, struct weft_slice *slice)
{
	_Atomic uint32_t *words = (_Atomic uint32_t *)slice->task->bindings[0].address;
	enum mock_mode mode = words[MOCK_MODE];

	nr_slices++;
	words[MOCK_SLICES] += mode != MOCK_FINISH;
	slice->used_ns = MOCK_SLICE_NS;
	switch (mode) {
	case MOCK_FINISH:
		words[MOCK_OUT] = words[MOCK_IN];
		slice->task->command = slice->task->code->nr_commands;
		break;
	case MOCK_RUN:
		usleep(PAUSE_US);
		break;
	case MOCK_GRIND:
		while (words[MOCK_MODE] == MOCK_GRIND)
			grind();
		break;
	case MOCK_HANG:
		for (;;)
			sleep(60);
	case MOCK_LOSE:
		engine->lost = true;
		slice->fault.code = WEFT_FAULT_ENGINE;
		break;
	}
}

static void finish(struct weft_engine *engine, struct weft_slice *slice)
{
}

int weft_hip_engine_create(const struct weft_engine_options *options, struct weft_engine **out,
			   char *why, size_t why_size)
{
	static const struct weft_engine_ops ops = {
		.destroy = destroy,
		.alloc = alloc,
		.free = free_memory,
		.map = map,
		.unmap = unmap,
		.prepare = prepare,
		.release = release,
		.start = start,
		.finish = finish,
	};
	static struct weft_engine engine = {
		.ops = &ops,
		.desc = { .name = "mock",
			  .cmd_version = WEFT_CMD_VERSION,
			  .flags = WEFT_ENGINE_OWN_MEMORY,
			  .memory_size = MOCK_MEMORY,
			  .types[WEFT_KERNEL_COPY] = 1u << WEFT_CMD_U32 },
		.depth = 1,
	};

	*out = &engine;
	return 0;
}
