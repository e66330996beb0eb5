// SPDX-License-Identifier: MIT
/*
 * Fuzzes the command validator, and runs whatever it accepts on the CPU engine.
 *
 * Each region is exactly as large as the validator asks, so ASan sees a kernel leave its views. A
 * program runs twice, over differently poisoned scratch and stack. Results that differ would have
 * shown one tenant what another left there.
 */
#include <stdio.h>

#include "core/validate.h"
#include "validator.h"

#define MAX_MEMORY (1u << 20)
#define WHOLE_SLICE_NS 10000000
#define MAX_SHORT_SLICES 32
#define STACK_POISON (64u << 10)
#define MAX_MUTATED_VIEWS 64

/* Coverage of the harness would only slow it down. */
#ifdef __clang__
#define UNWATCHED __attribute__((noinline, no_sanitize("coverage", "address", "undefined")))
#else
#define UNWATCHED __attribute__((noinline))
#endif

struct rig {
	struct weft_engine *engine;
	void *scratch;
};

static struct rig rigs[ARCH_MAX_VARIANTS][2];
static unsigned int nr_variants;
static void *newest_scratch;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size);

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
	void *memory = __real_aligned_alloc(alignment, size);

	if (size == CPU_SCRATCH_SIZE)
		newest_scratch = memory;
	return memory;
}
/* NOLINTEND(bugprone-reserved-identifier) */

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const struct cpu_variant *variants[ARCH_MAX_VARIANTS];
	unsigned int count = arch_variants(variants);

	nr_variants = count;
	for (unsigned int i = 0; i < count; i++) {
		for (int small_caches = 0; small_caches < 2; small_caches++) {
			rigs[i][small_caches].engine = engine_create(variants[i], small_caches);
			rigs[i][small_caches].scratch = newest_scratch;
		}
	}
	return 0;
}

/* Zeros, small indices, ordinary floats, or any bits. */
static UNWATCHED void fill(uint8_t *memory, size_t size, unsigned int kind)
{
	uint32_t random = 1;

	for (size_t at = 0; at < size; at += sizeof(random)) {
		const uint32_t words[] = { 0, at % 8 ? 0 : random >> 30,
					   0x3f000000 | (random & 0x80ffffff), random };

		for (size_t i = 0; i < sizeof(random) && at + i < size; i++)
			memory[at + i] = words[kind % 4] >> 8 * i;
		random = random * 1664525 + 1013904223;
	}
}

static UNWATCHED void poison_stack(int byte)
{
	char stack[STACK_POISON];

	memset(stack, byte, sizeof(stack));
	__asm__ volatile("" : : "r"(stack) : "memory");
}

struct run {
	struct weft_binding bindings[WEFT_CMD_MAX_SLOTS];
	uint64_t sizes[WEFT_CMD_MAX_SLOTS];
	uint32_t nr_regions;
};

/* Returns false if the program needs too much memory. */
static bool bind_regions(struct run *run, const struct weft_code *code,
			 const struct setting *setting)
{
	uint64_t total = 0;

	run->nr_regions = setting->one_region % 2 ? !!code->nr_slots : code->nr_slots;
	memset(run->sizes, 0, run->nr_regions * sizeof(run->sizes[0]));
	for (uint32_t i = 0; i < code->nr_slots; i++) {
		uint64_t *size = &run->sizes[i % run->nr_regions];

		*size = max_u64(*size, code->slots[i].size);
		total += code->slots[i].size;
		if (total > MAX_MEMORY)
			return false;
	}
	for (uint32_t i = 0; i < code->nr_slots; i++) {
		void *memory;

		if (i >= run->nr_regions) {
			run->bindings[i] = run->bindings[0];
			continue;
		}
		if (posix_memalign(&memory, WEFT_CMD_REGION_ALIGN, run->sizes[i]))
			abort();
		fill(memory, run->sizes[i], setting->fill);
		run->bindings[i] = (struct weft_binding){ (uintptr_t)memory };
	}
	return true;
}

static void free_regions(struct run *run)
{
	for (uint32_t i = 0; i < run->nr_regions; i++)
		free((void *)run->bindings[i].address);
}

/* Returns whether the program ended in time. If not, what it wrote depends on the clock. */
static bool execute(const struct rig *rig, struct weft_task task, const struct run *run,
		    const struct setting *setting, int poison)
{
	bool short_slices = setting->tile_by_tile % 2;
	uint64_t end = host_now_ns() + WHOLE_SLICE_NS;

	task.bindings = run->bindings;
	memset(rig->scratch, poison, CPU_SCRATCH_SIZE);
	for (int left = short_slices ? MAX_SHORT_SLICES : 1; left && host_now_ns() < end; left--) {
		struct weft_slice slice = { &task, short_slices ? 0 : WHOLE_SLICE_NS };

		poison_stack(poison);
		rig->engine->ops->start(rig->engine, &slice);
		rig->engine->ops->finish(rig->engine, &slice);
		if (slice.fault.code || task.command == task.code->nr_commands)
			return host_now_ns() < end;
	}
	return false;
}

static void run_twice(const struct rig *rig, struct weft_task task, const struct setting *setting)
{
	static struct run first, second;

	if (!bind_regions(&first, task.code, setting))
		return;
	bind_regions(&second, task.code, setting);
	/* Recorded times differ, and commands may read them. */
	if (execute(rig, task, &first, setting, 0xff) && !task.code->times_slot &&
	    execute(rig, task, &second, setting, 0x41)) {
		for (uint32_t i = 0; i < first.nr_regions; i++) {
			if (!memcmp((void *)first.bindings[i].address,
				    (void *)second.bindings[i].address, first.sizes[i]))
				continue;
			fprintf(stderr, "slot %u depends on what scratch or the stack held\n", i);
			abort();
		}
	}
	free_regions(&first);
	free_regions(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct weft_fw_refusal refusal;
	struct weft_task task = { 0 };
	struct setting setting;
	const struct rig *rig;
	struct weft_code *code;

	if (size < sizeof(setting))
		return 0;
	memcpy(&setting, data, sizeof(setting));
	rig = &rigs[setting.variant % nr_variants][setting.small_caches % 2];
	if (weft_code_create(&rig->engine->desc, data + sizeof(setting), size - sizeof(setting),
			     &code, &refusal)) {
		if (!refusal.fault.code || !refusal.why[0])
			abort();
		return 0;
	}
	task.code = code;
	if (rig->engine->ops->prepare(rig->engine, code, &task.prepared))
		abort();
	if (code->nr_commands)
		run_twice(rig, task, &setting);
	rig->engine->ops->release(rig->engine, task.prepared);
	weft_code_destroy(code);
	return 0;
}

static size_t find_views(uint8_t *data, size_t size, struct weft_cmd_view **views)
{
	size_t at = sizeof(struct setting) + sizeof(struct weft_cmd_program), count = 0;

	while (at + sizeof(struct weft_cmd_header) <= size && at % 8 == 0) {
		struct weft_cmd_header *header = (void *)(data + at);
		struct weft_cmd_view *view = (void *)(header + 1);

		for (uint32_t i = 0; i < header->nr_views && count < MAX_MUTATED_VIEWS; i++, view++)
			if ((uint8_t *)view + sizeof(*view) <= data + size && view->rank &&
			    view->rank <= WEFT_CMD_MAX_RANK)
				views[count++] = view;
		at += max_u64(header->size, sizeof(*header));
	}
	return count;
}

static void make_dense(struct weft_cmd_view *view)
{
	uint64_t stride = 1;

	for (uint32_t axis = view->rank; axis--; stride *= view->shape[axis])
		view->strides[axis] = (int64_t)stride;
}

/* Operands must agree on their lengths, which changes of single bytes hardly ever keep to. */
static void resize(struct weft_cmd_view **views, size_t count, uint32_t from, unsigned int *seed)
{
	const uint32_t lengths[] = { rand_r(seed) % 4, rand_r(seed) % 70, rand_r(seed) % 1100,
				     (1u << rand_r(seed) % 32) - rand_r(seed) % 2 };
	uint32_t to = lengths[rand_r(seed) % 4];
	bool dense = rand_r(seed) % 2;

	for (size_t i = 0; i < count; i++) {
		for (uint32_t axis = 0; axis < views[i]->rank; axis++)
			if (views[i]->shape[axis] == from)
				views[i]->shape[axis] = to;
		if (dense)
			make_dense(views[i]);
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	struct weft_cmd_view *views[MAX_MUTATED_VIEWS], *view;
	size_t count = find_views(data, size, views);
	uint32_t axis;

	if (!count || rand_r(&seed) % 2)
		return LLVMFuzzerMutate(data, size, max_size);
	view = views[rand_r(&seed) % count];
	axis = rand_r(&seed) % view->rank;
	switch (rand_r(&seed) % 6) {
	case 0:
		view->offset += (uint64_t)view->strides[axis] * (view->shape[axis] - 1) *
				weft_cmd_type_size(view->type);
		view->strides[axis] = (int64_t) - (uint64_t)view->strides[axis];
		break;
	case 1:
		view->strides[axis] = rand_r(&seed) % 4;
		break;
	case 2:
		data[rand_r(&seed) % sizeof(struct setting)] = rand_r(&seed);
		break;
	default:
		resize(views, count, view->shape[axis], &seed);
	}
	return size;
}
