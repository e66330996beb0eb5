// SPDX-License-Identifier: MIT
/* Making a capture: merging operations' slots, workspaces and commands. */
#include <stdlib.h>
#include <string.h>

#include "run/capture.h"

#define WORKSPACE_ALIGNMENT 256

struct merger {
	struct weft_capture *capture;
	struct weft_operation *const *operations;
	size_t count;
	uint64_t workspace_offsets[WEFT_MAX_STREAMS]; /* operations of one stream share theirs */
	/* Per stream, 1 + its latest command, and the latest to read and to write each slot. */
	uint32_t (*ends)[WEFT_MAX_STREAMS], (*reads)[WEFT_MAX_STREAMS], (*writes)[WEFT_MAX_STREAMS];
};

static uint64_t hash_of(const struct weft_region *region)
{
	return weft_hash(weft_hash((uintptr_t)region->buffer, region->offset), region->size);
}

static bool same_memory(const void *item, const void *key)
{
	const struct weft_region *a = item, *b = key;

	return a->buffer == b->buffer && a->offset == b->offset && a->size == b->size;
}

uint32_t weft_capture_find(const struct weft_capture *capture, const struct weft_region *region)
{
	const struct weft_region *found =
		weft_set_find(&capture->slot_set, hash_of(region), region, same_memory);

	return found ? (uint32_t)(found - capture->regions) : 0;
}

static uint32_t add_slot(struct weft_capture *capture, const struct weft_region *region,
			 struct weft_tensor *tensor)
{
	uint32_t slot = weft_capture_find(capture, region);

	if (!slot) {
		/* The last is kept for the report. */
		if (capture->nr_slots == WEFT_CMD_MAX_SLOTS - 1)
			weft_scope_fail(&capture->scope, -E2BIG,
					"a capture has at most %d tensors and sets of constants",
					WEFT_CMD_MAX_SLOTS - 2);
		slot = capture->nr_slots++;
		capture->regions[slot] = *region;
		capture->tensors[slot] = weft_tensor_pin(tensor);
		capture->pooled |= tensor && tensor->lease;
		weft_set_add(&capture->scope, &capture->slot_set, hash_of(region),
			     &capture->regions[slot]);
	}
	capture->regions[slot].flags |= region->flags;
	return slot;
}

static void add_operation(struct merger *merger, const struct weft_operation *operation)
{
	struct weft_capture *capture = merger->capture;
	struct weft_scope *scope = &capture->scope;
	struct weft_setup *setup = operation->setup;
	uint32_t count = setup->variant->nr_slots, nr_ports = weft_variant_nr_ports(setup->variant);
	struct weft_home *slots = weft_scope_alloc(scope, count + 1, sizeof(*slots));
	const char *id = weft_scope_print(scope, "%s", operation->id);

	slots[WEFT_ARENA_SLOT].offset = merger->workspace_offsets[operation->stream];
	for (uint32_t port = 0; WEFT_FIRST_PORT_SLOT + port < count; port++)
		slots[WEFT_FIRST_PORT_SLOT + port].slot =
			add_slot(capture, &operation->regions[WEFT_FIRST_PORT_SLOT + port],
				 port < nr_ports ? operation->tensors[port] : NULL);
	slots[count].offset = capture->taps_size;

	capture->sections[capture->nr_pieces] =
		(struct weft_section){ &setup->description->recording, slots, operation->stream,
				       .label = id };
	capture->pieces[capture->nr_pieces++] = (struct weft_piece){
		.setup = weft_setup_retain(setup),
		.run = { operation->model->graph, capture->device, id,
			 .stream = operation->stream },
		.ends_run = true,
		.taps_offset = capture->taps_size,
	};
	capture->taps_size += setup->taps_size;
	capture->info.nr_kernels += setup->info.nr_kernels;
}

static void join(uint32_t to[WEFT_MAX_STREAMS], const uint32_t from[WEFT_MAX_STREAMS])
{
	for (int i = 0; i < WEFT_MAX_STREAMS; i++)
		to[i] = to[i] > from[i] ? to[i] : from[i];
}

/* Makes an operation wait for those of its stream, and for those whose memory it conflicts with. */
static void order_section(struct merger *merger, size_t index, uint32_t first_command)
{
	const struct weft_operation *operation = merger->operations[index];
	const struct weft_capture *capture = merger->capture;
	struct weft_section *section = &capture->sections[index];
	uint32_t end = WEFT_FIRST_PORT_SLOT + operation->nr_inputs + operation->nr_outputs;
	uint32_t last[WEFT_MAX_STREAMS] = { 0 };

	join(section->after, merger->ends[operation->stream]);
	for (uint32_t i = WEFT_FIRST_PORT_SLOT; i < end; i++) {
		for (uint32_t slot = WEFT_FIRST_PORT_SLOT; slot < capture->nr_slots; slot++) {
			if (!weft_regions_overlap(&operation->regions[i], &capture->regions[slot]))
				continue;
			join(section->after, merger->writes[slot]);
			if (operation->regions[i].flags & WEFT_REGION_WRITE)
				join(section->after, merger->reads[slot]);
		}
	}

	for (uint32_t i = 0; i < WEFT_MAX_STREAMS; i++)
		capture->pieces[index].after |= section->after[i] ? 1u << i : 0;

	for (uint32_t i = 0; i < section->recording->nr_commands; i++)
		last[(section->stream + section->recording->commands[i].header->stream) %
		     WEFT_MAX_STREAMS] = first_command + i + 1;
	join(merger->ends[operation->stream], last);
	for (uint32_t i = WEFT_FIRST_PORT_SLOT; i < end; i++) {
		bool written = operation->regions[i].flags & WEFT_REGION_WRITE;

		join((written ? merger->writes : merger->reads)[section->slots[i].slot], last);
	}
}

static void lay_out_workspaces(struct merger *merger, size_t count)
{
	uint64_t sizes[WEFT_MAX_STREAMS] = { 0 }, *total = &merger->capture->info.workspace_bytes;

	for (size_t i = 0; i < count; i++) {
		const struct weft_operation *operation = merger->operations[i];

		if (sizes[operation->stream] < operation->setup->info.workspace_bytes)
			sizes[operation->stream] = operation->setup->info.workspace_bytes;
	}
	for (int i = 0; i < WEFT_MAX_STREAMS; i++) {
		if (sizes[i])
			*total = weft_align_up(*total, WORKSPACE_ALIGNMENT);
		merger->workspace_offsets[i] = *total;
		*total += sizes[i];
	}
}

static void merge(void *context)
{
	struct merger *merger = context;
	struct weft_capture *capture = merger->capture;
	struct weft_scope *scope = &capture->scope;
	size_t count = merger->count, most = WEFT_FIRST_PORT_SLOT;
	uint32_t first_command = 0;

	for (size_t i = 0; i < count && most < WEFT_CMD_MAX_SLOTS; i++)
		most += merger->operations[i]->setup->variant->nr_slots;
	capture->regions = weft_scope_alloc(scope, most, sizeof(*capture->regions));
	capture->tensors = weft_scope_alloc(scope, most, sizeof(struct weft_tensor *));
	capture->pieces = weft_scope_alloc(scope, count, sizeof(*capture->pieces));
	capture->sections = weft_scope_alloc(scope, count, sizeof(*capture->sections));
	capture->nr_slots = WEFT_FIRST_PORT_SLOT;
	lay_out_workspaces(merger, count);
	for (size_t i = 0; i < count; i++)
		add_operation(merger, merger->operations[i]);
	if (capture->info.nr_kernels >= UINT32_MAX)
		weft_scope_fail(scope, -E2BIG, "a capture has fewer than 2^32 kernels");

	merger->ends = weft_scope_alloc(scope, WEFT_MAX_STREAMS, sizeof(*merger->ends));
	merger->reads = weft_scope_alloc(scope, capture->nr_slots, sizeof(*merger->reads));
	merger->writes = weft_scope_alloc(scope, capture->nr_slots, sizeof(*merger->writes));
	for (size_t i = 0; i < count; i++) {
		const struct weft_setup *setup = capture->pieces[i].setup;

		((struct weft_home *)capture->sections[i].slots)[setup->variant->nr_slots].slot =
			capture->nr_slots;
		order_section(merger, i, first_command);
		first_command += (uint32_t)setup->info.nr_kernels;
	}
}

static int check_operation(struct weft_operation *operation, struct weft_device *device)
{
	int err = weft_operation_check_prepared(operation);

	if (err)
		return err;
	if (operation->model->device != device)
		return weft_fail(-EXDEV, "it is on another device than the first");
	if (weft_operation_has_stages(operation))
		return weft_fail(-ENOTSUP, "it has host stages, which cannot be captured");
	return weft_setup_describe(operation->setup);
}

static int load(struct weft_capture *capture)
{
	bool tapped = false;
	struct weft_encode_options options = { capture->sections, capture->nr_pieces,
					       weft_device_engine(capture->device) };
	struct weft_region *arena = &capture->regions[WEFT_ARENA_SLOT];
	int err;

	for (size_t i = 0; i < capture->nr_pieces; i++)
		tapped |= capture->pieces[i].setup->nr_taps;
	options.nr_slots = capture->nr_slots + tapped;
	err = weft_replay_create(capture->device, &options, &capture->plain);
	if (err)
		return err;
	capture->info.nr_jobs = capture->plain->nr_programs;
	if (tapped) {
		weft_replay_release(capture->plain);
		capture->plain = NULL;
	}
	*arena = (struct weft_region){ NULL, 0, capture->info.workspace_bytes, WEFT_REGION_WRITE };
	return weft_buffer_create(capture->device, arena->size, WEFT_BUFFER_ENGINE, &arena->buffer);
}

int weft_capture_create(struct weft_operation *const *operations, size_t nr_operations,
			struct weft_capture **capture)
{
	struct weft_capture *new;
	int err;

	if (!nr_operations || !operations)
		return weft_fail(-EINVAL, "a capture needs an operation");
	for (size_t i = 0; i < nr_operations; i++) {
		if (!operations[i])
			return weft_fail(-EINVAL, "operation %zu is NULL", i);
		err = check_operation(operations[i], operations[0]->model->device);
		if (err)
			return weft_fail(err, "operation %zu (" WEFT_LABEL_NAME "): %s", i,
					 operations[i]->id, weft_last_error());
	}
	new = calloc(1, sizeof(*new));
	if (!new)
		return weft_no_memory();
	new->device = weft_device_retain(operations[0]->model->device);
	err = weft_scope_run(&new->scope, merge,
			     &(struct merger){ new, operations, nr_operations });
	err = err ?: load(new);
	if (err)
		weft_capture_release(new);
	else
		*capture = new;
	return err;
}

void weft_capture_release(struct weft_capture *capture)
{
	if (!capture)
		return;
	weft_replay_release(capture->plain);
	weft_replay_release(capture->reporting);
	if (capture->nr_slots)
		weft_buffer_release(capture->regions[WEFT_ARENA_SLOT].buffer);
	for (uint32_t i = 0; i < capture->nr_slots; i++)
		weft_tensor_unpin(capture->tensors[i]);
	for (size_t i = 0; i < capture->nr_pieces; i++)
		weft_setup_release(capture->pieces[i].setup);
	weft_device_release(capture->device);
	weft_arena_free(&capture->scope.arena);
	free(capture);
}

int weft_capture_get_info(const struct weft_capture *capture, struct weft_capture_info *info)
{
	return weft_struct_write(info, &capture->info, sizeof(*info), "weft_capture_info");
}

int weft_capture_list_regions(const struct weft_capture *capture,
			      int (*visit)(const struct weft_region *region, void *context),
			      void *context)
{
	int result = 0;

	for (uint32_t i = 0; !result && i < capture->nr_slots; i++)
		if (capture->tensors[i])
			result = visit(&capture->regions[i], context);
	return result;
}
