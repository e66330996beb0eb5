// SPDX-License-Identifier: MIT
/* An operation's life, its set-up, and what can be read of that. */
#include <stdlib.h>
#include <string.h>

#include "run/frame.h"

static void destroy(struct weft_operation *operation)
{
	weft_operation_unprepare(operation);
	weft_frame_destroy(operation->frame);
	weft_buffer_release(operation->workspace);
	weft_setup_release(operation->setup);
	weft_model_release(operation->model);
	free(operation->regions);
	free(operation->made);
	free(operation->tensors);
	free(operation->output_types);
	free(operation->own_id);
	free(operation);
}

int weft_operation_create(struct weft_model *model, struct weft_operation **operation)
{
	uint32_t nr_inputs = model->graph->inputs.count, nr_outputs = model->graph->outputs.count;
	struct weft_operation *new = calloc(1, sizeof(*new));

	if (!new)
		return weft_no_memory();
	new->references = 1;
	new->model = model;
	model->references++;
	new->id = "graph";
	new->nr_inputs = nr_inputs;
	new->nr_outputs = nr_outputs;
	new->output_types = calloc(2 * (size_t)nr_outputs, sizeof(*new->output_types));
	new->tensors = calloc(2 * (size_t)(nr_inputs + nr_outputs), sizeof(struct weft_tensor *));
	new->made = calloc(nr_outputs, sizeof(*new->made));
	if (!new->output_types || !new->tensors || !new->made) {
		destroy(new);
		return weft_no_memory();
	}
	new->next_types = new->output_types + nr_outputs;
	new->next_tensors = new->tensors + nr_inputs + nr_outputs;
	*operation = new;
	return 0;
}

struct weft_operation *weft_operation_retain(struct weft_operation *operation)
{
	if (operation)
		operation->references++;
	return operation;
}

void weft_operation_release(struct weft_operation *operation)
{
	if (operation && !--operation->references)
		destroy(operation);
}

struct weft_graph *weft_operation_graph(const struct weft_operation *operation)
{
	return operation->model->graph;
}

struct weft_device *weft_operation_device(const struct weft_operation *operation)
{
	return operation->model->device;
}

int weft_operation_set_id(struct weft_operation *operation, const char *id)
{
	size_t size = id ? strlen(id) + 1 : 0;
	char *copy;

	if (size < 2)
		return weft_fail(-EINVAL, "an operation's id cannot be empty");
	copy = malloc(size);
	if (!copy)
		return weft_no_memory();
	operation->id = memcpy(copy, id, size);
	free(operation->own_id);
	operation->own_id = copy;
	/* The frames' ids start with the old one. */
	weft_frame_destroy(operation->frame);
	operation->frame = NULL;
	return 0;
}

const char *weft_operation_id(const struct weft_operation *operation)
{
	return operation->id;
}

int weft_operation_set_stream(struct weft_operation *operation, uint32_t stream)
{
	if (stream >= WEFT_MAX_STREAMS)
		return weft_fail(-EINVAL, "stream %u is not below %d", stream, WEFT_MAX_STREAMS);
	operation->stream = stream;
	return 0;
}

int weft_operation_reserve(struct weft_operation *operation, const struct weft_setup *setup)
{
	uint32_t wanted = setup->variant->nr_slots + 1;
	struct weft_region *regions;

	if (operation->capacity >= wanted)
		return 0;
	regions = reallocarray(operation->regions, wanted, sizeof(*regions));
	if (!regions)
		return weft_no_memory();
	operation->regions = regions;
	operation->capacity = wanted;
	return 0;
}

int weft_operation_own_arena(struct weft_operation *operation, uint64_t size,
			     struct weft_region *arena)
{
	if (!operation->workspace || weft_buffer_size(operation->workspace) < size) {
		struct weft_buffer *larger;
		int err = weft_buffer_create(operation->model->device, size, WEFT_BUFFER_ENGINE,
					     &larger);

		if (err)
			return err;
		weft_buffer_release(operation->workspace);
		operation->workspace = larger;
	}
	*arena = (struct weft_region){ operation->workspace, 0, size, WEFT_REGION_WRITE };
	return 0;
}

/* The set-ups that looking ahead has found: the first, and the latest after it. */
struct scout {
	struct weft_operation *operation;
	struct weft_setup *first, *latest;
};

static int set_up_segment(void *context, struct weft_position start, const struct weft_feed *feed,
			  const struct weft_ir **ir, const struct weft_type **types)
{
	struct scout *scout = context;
	struct weft_model *model = scout->operation->model;
	struct weft_setup *setup;
	int err = weft_model_get_setup(model, model->graph, start, feed, scout->operation->id,
				       &setup);

	if (err)
		return err;
	weft_setup_release(scout->latest);
	*(scout->first ? &scout->latest : &scout->first) = setup;
	*ir = &setup->variant->ir;
	*types = setup->types + setup->variant->ir.nr_inputs;
	return 0;
}

int weft_operation_setup_with_values(struct weft_operation *operation,
				     const struct weft_type *inputs, const void *const *values,
				     size_t nr_inputs)
{
	struct weft_graph *graph = operation->model->graph;
	uint64_t start_ns = weft_span_begin(graph);
	struct scout scout = { operation };
	int err = weft_graph_check_inputs(graph, inputs, nr_inputs);

	if (!err)
		err = weft_graph_look_ahead(graph, &(struct weft_feed){ inputs, values },
					    set_up_segment, &scout, operation->next_types);
	if (!err)
		err = weft_operation_reserve(operation, scout.first);
	weft_setup_release(scout.latest);
	weft_setup_release(err ? scout.first : operation->setup);
	if (!err) {
		weft_operation_unprepare(operation);
		operation->setup = scout.first;
		memcpy(operation->output_types, operation->next_types,
		       operation->nr_outputs * sizeof(*operation->output_types));
	}
	return weft_span_end(graph, operation->id, "setup", start_ns, err);
}

int weft_operation_setup(struct weft_operation *operation, const struct weft_type *inputs,
			 size_t nr_inputs)
{
	return weft_operation_setup_with_values(operation, inputs, NULL, nr_inputs);
}

const struct weft_type *weft_operation_output_type(const struct weft_operation *operation,
						   size_t index)
{
	return operation->setup && index < operation->nr_outputs ? &operation->output_types[index] :
								   NULL;
}

int weft_operation_check_set_up(const struct weft_operation *operation)
{
	return operation->setup ? 0 : weft_fail(-EINVAL, "the operation has not been set up");
}

int weft_operation_get_info(const struct weft_operation *operation,
			    struct weft_operation_info *info)
{
	struct weft_operation_info now;
	int err = weft_operation_check_set_up(operation);

	if (err)
		return err;
	now = operation->setup->info;
	now.stream = operation->stream;
	return weft_struct_write(info, &now, sizeof(now), "weft_operation_info");
}

int weft_operation_get_kernel(const struct weft_operation *operation, size_t index,
			      struct weft_kernel_info *info)
{
	int err = weft_operation_check_set_up(operation) ?: weft_setup_describe(operation->setup);

	if (err)
		return err;
	if (index >= operation->setup->info.nr_kernels)
		return weft_fail(-ERANGE, "the operation has no kernel %zu", index);
	return weft_struct_write(info, &operation->setup->description->kernels[index],
				 sizeof(*info), "weft_kernel_info");
}

int weft_operation_get_node(const struct weft_operation *operation, size_t index,
			    struct weft_node_info *info)
{
	int err = weft_operation_check_set_up(operation) ?: weft_setup_describe(operation->setup);

	if (err)
		return err;
	if (index >= operation->setup->info.nr_nodes)
		return weft_fail(-ERANGE, "the operation has no node %zu", index);
	return weft_struct_write(info, &operation->setup->description->nodes[index], sizeof(*info),
				 "weft_node_info");
}

int weft_operation_get_extent(const struct weft_operation *operation, size_t index,
			      struct weft_extent_info *info)
{
	int err = weft_operation_check_set_up(operation) ?: weft_setup_describe(operation->setup);
	const struct weft_extent *extent;

	if (err)
		return err;
	if (index >= operation->setup->info.nr_extents)
		return weft_fail(-ERANGE, "the operation has no extent %zu", index);
	extent = &operation->setup->description->recording.extents[index];
	return weft_struct_write(info,
				 &(struct weft_extent_info){ 0, extent->offset, extent->size,
							     extent->lower, extent->upper - 1 },
				 sizeof(*info), "weft_extent_info");
}
