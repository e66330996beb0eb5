// SPDX-License-Identifier: MIT
/* Checking the tensors and the workspace of an operation, and binding them. */
#include <string.h>

#include "run/operation.h"

static uint32_t nr_ports(const struct weft_operation *operation)
{
	return operation->nr_inputs + operation->nr_outputs;
}

const char *weft_operation_port_label(const struct weft_operation *operation, uint32_t port)
{
	const struct weft_graph *graph = operation->model->graph;

	return port < graph->inputs.count ? graph->inputs.items[port].label :
					    graph->outputs.items[port - graph->inputs.count].label;
}

static const struct weft_type *type_at(const struct weft_operation *operation, uint32_t port)
{
	return port < operation->nr_inputs ? &operation->setup->types[port] :
					     &operation->output_types[port - operation->nr_inputs];
}

static bool is_written(const struct weft_operation *operation, uint32_t port)
{
	return port >= operation->nr_inputs ||
	       operation->setup->variant->ir.inputs[port]->home.donated;
}

static void unpin_all(const struct weft_operation *operation, struct weft_tensor **tensors)
{
	for (uint32_t port = 0; port < nr_ports(operation); port++) {
		weft_tensor_unpin(tensors[port]);
		tensors[port] = NULL;
	}
}

void weft_operation_unprepare(struct weft_operation *operation)
{
	if (!operation->prepared)
		return;
	unpin_all(operation, operation->tensors);
	weft_buffer_release(operation->arena.buffer);
	operation->prepared = false;
}

static int check_tensor(const struct weft_operation *operation, const struct weft_region *arena,
			uint32_t port)
{
	const struct weft_tensor *tensor = operation->next_tensors[port];
	char wanted[WEFT_TYPE_TEXT_SIZE], given[WEFT_TYPE_TEXT_SIZE];
	const struct weft_type *type = type_at(operation, port);
	const char *label = weft_operation_port_label(operation, port);

	if (!tensor)
		return port < operation->nr_inputs ? weft_fail(-EINVAL, "%s has no tensor", label) :
						     0;
	if (weft_buffer_device(tensor->region.buffer) != operation->model->device)
		return weft_fail(-EXDEV, "%s is on another device", label);
	if (type->rank != WEFT_DYNAMIC && !weft_type_equal(&tensor->type, type))
		return weft_fail(-EINVAL, "%s was set up with %s %s, but the tensor is %s", label,
				 tensor->type.dtype == type->dtype ? "shape" : "type",
				 weft_type_format(type, wanted),
				 weft_type_format(&tensor->type, given));
	if (weft_regions_overlap(&tensor->region, arena))
		return weft_fail(-EINVAL, "%s overlaps the workspace", label);
	for (uint32_t i = 0; is_written(operation, port) && i < nr_ports(operation); i++) {
		const struct weft_tensor *other = operation->next_tensors[i];

		if (i != port && other && weft_regions_overlap(&tensor->region, &other->region))
			return weft_fail(-EINVAL, "%s overlaps %s", label,
					 weft_operation_port_label(operation, i));
	}
	return 0;
}

static int check_arguments(const struct weft_operation *operation,
			   const struct weft_arguments *arguments)
{
	struct weft_buffer *workspace = arguments->workspace;

	if (arguments->nr_inputs != operation->nr_inputs ||
	    (arguments->nr_outputs && arguments->nr_outputs != operation->nr_outputs))
		return weft_fail(-EINVAL, "the graph has %u inputs and %u outputs, not %zu and %zu",
				 operation->nr_inputs, operation->nr_outputs, arguments->nr_inputs,
				 arguments->nr_outputs);
	if ((arguments->nr_inputs && !arguments->inputs) ||
	    (arguments->nr_outputs && !arguments->outputs))
		return weft_fail(-EINVAL, "weft_arguments lacks an array of tensors");
	if (!workspace && arguments->workspace_offset)
		return weft_fail(-EINVAL, "the workspace is missing, though it has an offset");
	if (!workspace)
		return 0;
	if (weft_buffer_device(workspace) != operation->model->device)
		return weft_fail(-EXDEV, "the workspace is on another device");
	return weft_region_check(workspace, arguments->workspace_offset,
				 operation->setup->info.workspace_bytes, "the workspace");
}

/* Pins, checks and completes the tensors, in operation->next_tensors. */
static int gather(struct weft_operation *operation, const struct weft_arguments *arguments,
		  const struct weft_region *arena)
{
	struct weft_tensor **tensors = operation->next_tensors;
	int err = 0;

	for (size_t i = 0; i < arguments->nr_inputs; i++)
		tensors[i] = weft_tensor_pin(arguments->inputs[i]);
	for (size_t i = 0; i < arguments->nr_outputs; i++)
		tensors[operation->nr_inputs + i] = weft_tensor_pin(arguments->outputs[i]);
	for (uint32_t port = 0; !err && port < nr_ports(operation); port++)
		err = check_tensor(operation, arena, port);
	for (uint32_t port = 0; !err && port < nr_ports(operation); port++)
		if (!tensors[port] && type_at(operation, port)->rank != WEFT_DYNAMIC)
			err = weft_tensor_create(operation->model->device, type_at(operation, port),
						 NULL, &tensors[port]);
	return err;
}

static struct weft_region region_at(const struct weft_operation *operation, uint32_t port)
{
	struct weft_region region = operation->tensors[port]->region;

	region.flags = is_written(operation, port) ? WEFT_REGION_WRITE : 0;
	return region;
}

static int prepare(struct weft_operation *operation, const struct weft_arguments *given)
{
	struct weft_region theirs, arena;
	struct weft_arguments arguments;
	int err = weft_struct_read(&arguments, sizeof(arguments), given, "weft_arguments");

	err = err ?: weft_operation_check_set_up(operation);
	err = err ?: check_arguments(operation, &arguments);
	if (err)
		return err;
	arena = theirs =
		(struct weft_region){ arguments.workspace, arguments.workspace_offset,
				      operation->setup->info.workspace_bytes, WEFT_REGION_WRITE };
	err = gather(operation, &arguments, &theirs);
	if (!err && !theirs.buffer)
		err = weft_operation_own_arena(operation, theirs.size, &arena);
	if (err) {
		unpin_all(operation, operation->next_tensors);
		return err;
	}

	if (theirs.buffer)
		weft_buffer_retain(theirs.buffer);
	weft_operation_unprepare(operation);
	operation->arena = theirs;
	operation->prepared = true;
	operation->pooled = false;
	for (uint32_t port = 0; port < nr_ports(operation); port++) {
		struct weft_tensor *tensor = operation->tensors[port] =
			operation->next_tensors[port];

		operation->next_tensors[port] = NULL;
		if (tensor && !weft_operation_has_stages(operation))
			operation->regions[WEFT_FIRST_PORT_SLOT + port] =
				region_at(operation, port);
		operation->pooled |= tensor && tensor->lease;
		if (port >= operation->nr_inputs)
			operation->made[port - operation->nr_inputs] = !tensor;
	}
	if (weft_operation_has_stages(operation))
		return 0;
	operation->regions[WEFT_ARENA_SLOT] = arena;
	weft_variant_bind_constants(operation->setup->variant, operation->regions);
	return 0;
}

int weft_operation_prepare(struct weft_operation *operation, const struct weft_arguments *arguments)
{
	struct weft_graph *graph = operation->model->graph;
	uint64_t start_ns = weft_span_begin(graph);

	return weft_span_end(graph, operation->id, "prepare", start_ns,
			     prepare(operation, arguments));
}

int weft_operation_check_prepared(const struct weft_operation *operation)
{
	if (!operation->prepared)
		return weft_fail(-EINVAL, "the operation has not been prepared since its set-up");
	return 0;
}

int weft_operation_get_output(struct weft_operation *operation, size_t index,
			      struct weft_tensor **tensor)
{
	int err = weft_operation_check_prepared(operation);

	if (err)
		return err;
	if (index >= operation->nr_outputs)
		return weft_fail(-ERANGE, "the operation has no output %zu", index);
	index += operation->nr_inputs;
	if (!operation->tensors[index])
		return weft_fail(-ENODATA, "%s is made by a run, and none has succeeded",
				 weft_operation_port_label(operation, (uint32_t)index));
	*tensor = weft_tensor_retain(operation->tensors[index]);
	return 0;
}

int weft_operation_list_regions(const struct weft_operation *operation,
				int (*visit)(const struct weft_region *region, void *context),
				void *context)
{
	int result = weft_operation_check_prepared(operation);

	for (uint32_t port = 0; !result && port < nr_ports(operation); port++) {
		struct weft_region region;

		if (!operation->tensors[port] ||
		    (port >= operation->nr_inputs && operation->made[port - operation->nr_inputs]))
			continue;
		region = region_at(operation, port);
		result = visit(&region, context);
	}
	return !result && operation->arena.buffer ? visit(&operation->arena, context) : result;
}
