// SPDX-License-Identifier: MIT
/* Computing constants on the device, a few at a time, so that loading needs little extra memory. */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "run/constants.h"
#include "run/replay.h"

/* Small enough that the staging memory stays in a processor's cache. */
#define BATCH_BYTES (4 << 20)
#define BATCH_COUNT 256
#define ALIGNMENT 64

enum {
	STAGING_SLOT = WEFT_ARENA_SLOT + 1,
	CONSTANTS_SLOT,
	NR_SLOTS
};

struct folder {
	struct weft_device *device;
	struct weft_ir *ir;
	struct weft_queue *queue;
	struct weft_region regions[NR_SLOTS];
	struct weft_prim *prims[BATCH_COUNT];
	struct weft_target targets[BATCH_COUNT];
	size_t count;
};

static void sort_batch(void *context)
{
	struct folder *folder = context;

	weft_ir_sort(folder->ir, folder->prims, folder->count);
}

static int reserve(struct folder *folder, uint32_t slot, uint64_t size, uint32_t flags)
{
	struct weft_region *region = &folder->regions[slot];

	if (region->buffer && region->size >= size)
		return 0;
	weft_buffer_release(region->buffer);
	*region = (struct weft_region){ .size = size, .flags = WEFT_REGION_WRITE };
	return weft_buffer_create(folder->device, size, flags, &region->buffer);
}

/* Dropping a file's pages as they are read keeps the weights from being resident twice. */
static void copy_data(char *to, const struct weft_prim *prim, uint64_t size)
{
	for (uint64_t done = 0; done < size; done += BATCH_BYTES) {
		const char *from = (const char *)prim->data + done;
		size_t length = MIN(size - done, BATCH_BYTES);
		size_t lead = (uintptr_t)from % (size_t)getpagesize();

		memcpy(to + done, from, length);
		if (prim->p.data.mapped)
			madvise((void *)(from - lead), lead + length, MADV_DONTNEED);
	}
}

/* Gives the graph's own data homes in the staging buffer, and copies it to @memory if given. */
static uint64_t stage(struct weft_ir *ir, char *memory)
{
	uint64_t total = 0, size;

	for (uint32_t i = 0; i < ir->nr_ordered; i++) {
		struct weft_prim *prim = ir->order[i];
		struct weft_type type = weft_prim_type(prim, NULL);

		if (prim->kind != WEFT_PRIM_DATA || prim->home.slot == CONSTANTS_SLOT ||
		    weft_type_bytes(&type, &size))
			continue;
		prim->home = (struct weft_home){ total, STAGING_SLOT, .shared = true };
		if (memory)
			copy_data(memory + total, prim, size);
		total += weft_align_up(size, ALIGNMENT);
	}
	return total;
}

static int fold_batch(struct folder *folder)
{
	struct weft_ir *ir = folder->ir;
	const struct weft_record_options options = {
		.ir = ir,
		.engine = weft_device_engine(folder->device),
		.targets = folder->targets,
		.nr_targets = folder->count,
		.limits.max_streams = 1,
	};
	const struct weft_dispatch dispatch = { folder->queue, folder->regions, NR_SLOTS,
						.wait = true };
	struct weft_recording recording;
	const struct weft_encode_options encoding = { &(struct weft_section){ &recording }, 1,
						      options.engine, NR_SLOTS };
	struct weft_replay *replay = NULL;
	struct weft_scope scope = { 0 };
	void *memory;
	int err = weft_scope_run(&ir->scope, sort_batch, folder);

	if (err)
		return err;
	err = reserve(folder, STAGING_SLOT, stage(ir, NULL), 0);
	if (!err)
		err = weft_buffer_map(folder->regions[STAGING_SLOT].buffer, &memory);
	if (!err) {
		stage(ir, memory);
		err = weft_record(&scope, &options, &recording);
	}
	if (!err)
		err = reserve(folder, WEFT_ARENA_SLOT, recording.arena_size, WEFT_BUFFER_ENGINE);
	if (!err)
		err = weft_replay_create(folder->device, &encoding, &replay);
	if (!err)
		err = weft_replay_submit(replay, &dispatch);

	for (uint32_t i = 0; i < ir->nr_ordered; i++)
		if (ir->order[i]->home.slot == STAGING_SLOT)
			ir->order[i]->home = (struct weft_home){ 0 };
	/* Later batches read these results, rather than compute them again. */
	for (size_t i = 0; i < folder->count; i++)
		folder->prims[i]->home = folder->targets[i].home;
	weft_replay_release(replay);
	weft_arena_free(&scope.arena);
	return err;
}

int weft_fold(struct weft_device *device, struct weft_ir *ir, struct weft_prim **prims,
	      const struct weft_store *store)
{
	const struct weft_constant *places = store->constants;
	struct weft_buffer *buffer = store->buffer;
	struct folder folder = { device, ir };
	int err = weft_queue_create(device, NULL, &folder.queue);
	size_t next = 0, count = store->count;
	void *memory = NULL;

	if (!err && !(weft_buffer_flags(buffer) & WEFT_BUFFER_ENGINE))
		err = weft_buffer_map(buffer, &memory);
	folder.regions[CONSTANTS_SLOT] =
		(struct weft_region){ buffer, 0, weft_buffer_size(buffer), WEFT_REGION_WRITE };
	while (!err && next < count) {
		uint64_t bytes = 0;

		for (folder.count = 0; next < count && folder.count < BATCH_COUNT; next++) {
			const struct weft_home home = { places[next].offset, CONSTANTS_SLOT };

			/* A table of embeddings can take gigabytes, and needs no job or staging. */
			if (memory && prims[next]->kind == WEFT_PRIM_DATA) {
				copy_data((char *)memory + home.offset, prims[next],
					  places[next].size);
				prims[next]->home = home;
				continue;
			}
			bytes += places[next].size;
			if (folder.count && bytes > BATCH_BYTES)
				break;
			folder.prims[folder.count] = prims[next];
			folder.targets[folder.count++] = (struct weft_target){ prims[next], home };
		}
		err = folder.count ? fold_batch(&folder) : 0;
	}
	weft_buffer_release(folder.regions[WEFT_ARENA_SLOT].buffer);
	weft_buffer_release(folder.regions[STAGING_SLOT].buffer);
	weft_queue_release(folder.queue);
	return err;
}
