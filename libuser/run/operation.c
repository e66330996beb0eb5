// SPDX-License-Identifier: MIT
/* Operations: a set-up, the memory bound to its slots, and launching it. */
#include <stdlib.h>

#include "run/model.h"
#include "run/tensor.h"

struct weft_operation {
	struct weft_model *model;
	struct weft_setup *setup;
	struct weft_buffer *workspace; /* our own, for callers that bring none */
	/* Holds a reference to the buffer of the arena and of each port while prepared. */
	struct weft_region *regions;
	uint32_t capacity;
	bool prepared;
};

int weft_operation_create(struct weft_model *model, struct weft_operation **operation)
{
	struct weft_operation *new = calloc(1, sizeof(*new));

	if (!new)
		return weft_no_memory();
	new->model = model;
	model->references++;
	*operation = new;
	return 0;
}

static uint32_t first_constant_slot(const struct weft_operation *operation)
{
	return WEFT_FIRST_PORT_SLOT + weft_model_nr_ports(operation->model);
}

static void unprepare(struct weft_operation *operation)
{
	for (uint32_t i = 0; operation->prepared && i < first_constant_slot(operation); i++)
		weft_buffer_release(operation->regions[i].buffer);
	operation->prepared = false;
}

void weft_operation_release(struct weft_operation *operation)
{
	if (!operation)
		return;
	unprepare(operation);
	weft_buffer_release(operation->workspace);
	weft_setup_release(operation->setup);
	weft_model_release(operation->model);
	free(operation->regions);
	free(operation);
}

int weft_operation_setup(struct weft_operation *operation, const struct weft_type *inputs,
			 size_t nr_inputs)
{
	return weft_operation_setup_with_values(operation, inputs, NULL, nr_inputs);
}

int weft_operation_setup_with_values(struct weft_operation *operation,
				     const struct weft_type *inputs, const void *const *values,
				     size_t nr_inputs)
{
	const struct weft_feed feed = { inputs, values };
	struct weft_setup *setup;
	int err = weft_graph_check_inputs(operation->model->graph, inputs, nr_inputs);

	if (!err)
		err = weft_model_get_setup(operation->model, &feed, &setup);
	if (err)
		return err;
	if (operation->capacity < setup->nr_slots) {
		struct weft_region *regions =
			reallocarray(operation->regions, setup->nr_slots, sizeof(*regions));

		if (!regions) {
			weft_setup_release(setup);
			return weft_no_memory();
		}
		operation->regions = regions;
		operation->capacity = setup->nr_slots;
	}
	unprepare(operation);
	weft_setup_release(operation->setup);
	operation->setup = setup;
	return 0;
}

const struct weft_type *weft_operation_output_type(const struct weft_operation *operation,
						   size_t index)
{
	const struct weft_graph *graph = operation->model->graph;

	if (!operation->setup || index >= graph->outputs.count)
		return NULL;
	return &operation->setup->types[graph->inputs.count + index];
}

static int not_set_up(void)
{
	return weft_fail(-EINVAL, "the operation has not been set up");
}

int weft_operation_get_info(const struct weft_operation *operation,
			    struct weft_operation_info *info)
{
	if (!operation->setup)
		return not_set_up();
	return weft_struct_write(info, &operation->setup->info, sizeof(*info),
				 "weft_operation_info");
}

int weft_operation_get_kernel(const struct weft_operation *operation, size_t index,
			      struct weft_kernel_info *info)
{
	if (!operation->setup)
		return not_set_up();
	if (index >= operation->setup->info.nr_kernels)
		return weft_fail(-ERANGE, "the operation has no kernel %zu", index);
	return weft_struct_write(info, &operation->setup->kernels[index], sizeof(*info),
				 "weft_kernel_info");
}

/* Ports are numbered with the inputs first. */
static const struct weft_tensor *tensor_at(const struct weft_arguments *arguments, size_t port)
{
	return port < arguments->nr_inputs ? arguments->inputs[port] :
					     arguments->outputs[port - arguments->nr_inputs];
}

static const char *label_at(const struct weft_graph *graph, size_t port)
{
	return port < graph->inputs.count ? graph->inputs.items[port].label :
					    graph->outputs.items[port - graph->inputs.count].label;
}

static bool overlap(const struct weft_region *a, const struct weft_region *b)
{
	return a->buffer == b->buffer && a->size && b->size && a->offset < b->offset + b->size &&
	       b->offset < a->offset + a->size;
}

static int check_tensor(const struct weft_operation *operation,
			const struct weft_arguments *arguments, const struct weft_region *arena,
			size_t port)
{
	const struct weft_tensor *tensor = tensor_at(arguments, port);
	const struct weft_type *type = &operation->setup->types[port];
	const struct weft_graph *graph = operation->model->graph;
	char wanted[WEFT_TYPE_TEXT_SIZE], given[WEFT_TYPE_TEXT_SIZE];
	const char *label = label_at(graph, port);

	if (!tensor)
		return weft_fail(-EINVAL, "%s has no tensor", label);
	if (weft_buffer_device(tensor->region.buffer) != operation->model->device)
		return weft_fail(-EXDEV, "%s is on another device", label);
	if (!weft_type_equal(&tensor->type, type))
		return weft_fail(-EINVAL, "%s was set up with %s %s, but the tensor is %s", label,
				 tensor->type.dtype == type->dtype ? "shape" : "type",
				 weft_type_format(type, wanted),
				 weft_type_format(&tensor->type, given));
	if (overlap(&tensor->region, arena))
		return weft_fail(-EINVAL, "%s overlaps the workspace", label);
	for (size_t other = 0; port >= arguments->nr_inputs && other < port; other++)
		if (overlap(&tensor->region, &tensor_at(arguments, other)->region))
			return weft_fail(-EINVAL, "%s overlaps %s", label, label_at(graph, other));
	return 0;
}

static int check_arguments(const struct weft_operation *operation,
			   const struct weft_arguments *arguments, const struct weft_region *arena)
{
	const struct weft_model *model = operation->model;
	const struct weft_graph *graph = model->graph;
	int err = 0;

	if (arguments->nr_inputs != graph->inputs.count ||
	    arguments->nr_outputs != graph->outputs.count)
		return weft_fail(-EINVAL, "the graph has %u inputs and %u outputs, not %zu and %zu",
				 graph->inputs.count, graph->outputs.count, arguments->nr_inputs,
				 arguments->nr_outputs);
	if ((arguments->nr_inputs && !arguments->inputs) || !arguments->outputs)
		return weft_fail(-EINVAL, "weft_arguments lacks an array of tensors");
	if (arena->buffer && weft_buffer_device(arena->buffer) != model->device)
		return weft_fail(-EXDEV, "the workspace is on another device");
	if (arena->buffer)
		err = weft_region_check(arena->buffer, arena->offset, arena->size, "the workspace");
	for (size_t port = 0; !err && port < weft_model_nr_ports(model); port++)
		err = check_tensor(operation, arguments, arena, port);
	return err;
}

static int use_own_workspace(struct weft_operation *operation, struct weft_region *arena)
{
	if (!operation->workspace || weft_buffer_size(operation->workspace) < arena->size) {
		struct weft_buffer *larger;
		int err = weft_buffer_create(operation->model->device, arena->size,
					     WEFT_BUFFER_ENGINE, &larger);

		if (err)
			return err;
		weft_buffer_release(operation->workspace);
		operation->workspace = larger;
	}
	arena->buffer = operation->workspace;
	arena->offset = 0;
	return 0;
}

int weft_operation_prepare(struct weft_operation *operation, const struct weft_arguments *arguments)
{
	const struct weft_setup *setup = operation->setup;
	struct weft_region *region = operation->regions, arena;
	struct weft_arguments known;
	int err = weft_struct_read(&known, sizeof(known), arguments, "weft_arguments");

	if (err)
		return err;
	if (!setup)
		return not_set_up();
	arena = (struct weft_region){ known.workspace, known.workspace_offset,
				      setup->info.workspace_bytes, WEFT_REGION_WRITE };
	err = check_arguments(operation, &known, &arena);
	if (!err && !arena.buffer)
		err = use_own_workspace(operation, &arena);
	if (err)
		return err;

	unprepare(operation);
	weft_buffer_retain(arena.buffer);
	*region++ = arena;
	for (size_t port = 0; port < weft_model_nr_ports(operation->model); port++, region++) {
		*region = tensor_at(&known, port)->region;
		region->flags = port < known.nr_inputs ? 0 : WEFT_REGION_WRITE;
		weft_buffer_retain(region->buffer);
	}
	for (uint32_t i = 0; i < setup->nr_slots - first_constant_slot(operation); i++)
		*region++ = (struct weft_region){ setup->constants[i], 0,
						  weft_buffer_size(setup->constants[i]) };
	operation->prepared = true;
	return 0;
}

static int submit(struct weft_operation *operation, struct weft_queue *queue, bool wait,
		  struct weft_fence **fence)
{
	if (!operation->prepared)
		return weft_fail(-EINVAL, "the operation has not been prepared since its set-up");
	if (weft_queue_device(queue) != operation->model->device)
		return weft_fail(-EXDEV, "the queue is on another device");
	return weft_replay_submit(&operation->setup->replay, queue, operation->regions,
				  operation->setup->nr_slots, wait, fence);
}

int weft_operation_launch(struct weft_operation *operation, struct weft_queue *queue,
			  struct weft_fence **fence)
{
	return submit(operation, queue, false, fence);
}

int weft_operation_run(struct weft_operation *operation, struct weft_queue *queue)
{
	return submit(operation, queue, true, NULL);
}
