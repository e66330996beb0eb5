// SPDX-License-Identifier: MIT
/* Frames, their cells, and the loop over a graph's segments. */
#include <stdlib.h>
#include <string.h>

#include "run/frame.h"

static int create(struct weft_operation *operation, struct weft_graph *graph,
		  const char *const path[3], struct weft_frame **frame)
{
	uint32_t count = weft_graph_nr_cells(graph);
	struct weft_frame *new = calloc(1, sizeof(*new));
	size_t length = 0;
	char *id;

	if (!new)
		return weft_no_memory();
	for (int i = 0; i < 3 && path[i]; i++)
		length += strlen(path[i]) + 1;
	new->operation = operation;
	new->graph = graph;
	new->id = id = weft_arena_alloc(&new->arena, length, 1);
	new->types = weft_arena_alloc(&new->arena, count, sizeof(*new->types));
	new->data = weft_arena_alloc(&new->arena, count, sizeof(*new->data));
	new->cells = weft_arena_alloc(&new->arena, count, sizeof(*new->cells));
	new->filled = weft_arena_alloc(&new->arena, count, sizeof(*new->filled));
	new->children = weft_arena_alloc(&new->arena, graph->nr_nodes, 2 * sizeof(void *));
	if (!id || !new->types || !new->data || !new->cells || !new->filled || !new->children) {
		weft_arena_free(&new->arena);
		free(new);
		return weft_no_memory();
	}
	for (int i = 0; i < 3 && path[i]; i++)
		id = stpcpy(stpcpy(id, i ? "/" : ""), path[i]);
	*frame = new;
	return 0;
}

void weft_frame_destroy(struct weft_frame *frame)
{
	if (!frame)
		return;
	for (size_t i = 0; i < 2 * (size_t)frame->graph->nr_nodes; i++)
		weft_frame_destroy(frame->children[i]);
	for (uint32_t i = 0; i < weft_graph_nr_cells(frame->graph); i++) {
		weft_buffer_release(frame->cells[i].own[0]);
		weft_buffer_release(frame->cells[i].own[1]);
	}
	weft_arena_free(&frame->arena);
	free(frame);
}

static void fill(struct weft_frame *frame, uint32_t cell, const struct weft_type *type,
		 const struct weft_region *region, const void *data)
{
	if (frame->types[cell].dtype == WEFT_ANY_DTYPE)
		frame->filled[frame->nr_filled++] = cell;
	frame->types[cell] = *type;
	frame->cells[cell].region = *region;
	frame->data[cell] = data;
}

/* Empties the cells from @first up to @end. */
static void empty(struct weft_frame *frame, uint32_t first, uint32_t end)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < frame->nr_filled; i++) {
		uint32_t cell = frame->filled[i];

		if (cell >= first && cell < end)
			frame->types[cell].dtype = WEFT_ANY_DTYPE;
		else
			frame->filled[kept++] = cell;
	}
	frame->nr_filled = kept;
}

void weft_frame_borrow(struct weft_frame *frame, uint32_t cell, const struct weft_frame *from,
		       uint32_t source)
{
	fill(frame, cell, &from->types[source], &from->cells[source].region, from->data[source]);
}

int weft_frame_allocate(struct weft_frame *frame, uint32_t cell, const struct weft_type *type,
			void **data)
{
	struct weft_buffer **own = frame->cells[cell].own;
	uint64_t bytes = 0;
	void *memory;
	int err = weft_type_bytes(type, &bytes);

	if (!err && (!*own || weft_buffer_size(*own) < bytes)) {
		/* With room to spare, since a loop's tensors often grow a little at each turn. */
		uint64_t size = *own ? bytes + bytes / 2 : bytes;

		weft_buffer_release(*own);
		*own = NULL;
		err = weft_buffer_create(frame->operation->model->device, size, 0, own);
	}
	err = err ?: weft_buffer_map(*own, &memory);
	if (err)
		return err;
	fill(frame, cell, type, &(struct weft_region){ *own, 0, bytes }, memory);
	if (data)
		*data = memory;
	return 0;
}

int weft_frame_enter(struct weft_frame *frame, const struct weft_node *node, uint32_t body,
		     struct weft_frame **child)
{
	struct weft_frame **link = &frame->children[2 * (size_t)node->index + body];
	struct weft_graph *graph = node->bodies[body].graph;
	const char *const path[] = { frame->id, node->name,
				     node->nr_bodies > 1 ? node->bodies[body].name : NULL };
	int err = *link ? 0 : create(frame->operation, graph, path, link);

	if (err)
		return err;
	/* A loop's next turn still reads the outputs of this one. */
	empty(*link, 0, weft_output_cell(graph, 0));
	for (uint32_t i = 0; i < graph->nr_imports; i++)
		weft_frame_borrow(*link, weft_value_cell(graph->imports[i].inner), frame,
				  weft_value_cell(graph->imports[i].outer));
	*child = *link;
	return 0;
}

/* The tensor that takes an output of the operation: the caller's, or a new one. */
static int bind_result(struct weft_operation *operation, uint32_t output,
		       const struct weft_type *type, struct weft_region *region)
{
	struct weft_tensor **tensor = &operation->tensors[operation->nr_inputs + output];
	char made[WEFT_TYPE_TEXT_SIZE], given[WEFT_TYPE_TEXT_SIZE];
	int err = *tensor ? 0 : weft_tensor_create(operation->model->device, type, NULL, tensor);

	if (err)
		return err;
	if (!weft_type_equal(&(*tensor)->type, type))
		return weft_fail(-EINVAL, "%s came out as %s, but its tensor is %s",
				 operation->model->graph->outputs.items[output].label,
				 weft_type_format(type, made),
				 weft_type_format(&(*tensor)->type, given));
	*region = (*tensor)->region;
	return 0;
}

static int bind_cell(struct weft_frame *frame, uint32_t cell, const struct weft_type *type,
		     const struct weft_region *inputs, uint32_t nr_inputs,
		     struct weft_region *region)
{
	struct weft_buffer **own = frame->cells[cell].own;
	int err;

	for (uint32_t i = 0; i < nr_inputs; i++) {
		if (inputs[i].buffer == own[0]) {
			own[0] = own[1];
			own[1] = inputs[i].buffer;
			break;
		}
	}
	err = weft_frame_allocate(frame, cell, type, NULL);
	*region = frame->cells[cell].region;
	return err;
}

static int bind_segment(struct weft_frame *frame, const struct weft_setup *setup)
{
	struct weft_operation *operation = frame->operation;
	const struct weft_ir *ir = &setup->variant->ir;
	const struct weft_type *types = setup->types + ir->nr_inputs;
	struct weft_region *inputs, *outputs;
	int err = weft_operation_reserve(operation, setup);

	if (err)
		return err;
	inputs = operation->regions + WEFT_FIRST_PORT_SLOT;
	outputs = inputs + ir->nr_inputs;
	operation->regions[WEFT_ARENA_SLOT] = operation->arena;
	if (!operation->arena.buffer || operation->arena.size < setup->info.workspace_bytes)
		err = weft_operation_own_arena(operation, setup->info.workspace_bytes,
					       &operation->regions[WEFT_ARENA_SLOT]);
	for (uint32_t i = 0; i < ir->nr_inputs; i++)
		inputs[i] = frame->cells[ir->inputs[i]->p.input].region;
	for (uint32_t i = 0; !err && i < ir->nr_outputs; i++) {
		if (ir->last && frame == operation->frame)
			err = bind_result(operation, i, &types[i], &outputs[i]);
		else
			err = bind_cell(frame, ir->output_cells[i], &types[i], inputs,
					ir->nr_inputs, &outputs[i]);
		outputs[i].flags = WEFT_REGION_WRITE;
	}
	weft_variant_bind_constants(setup->variant, operation->regions);
	return err;
}

/* Runs the segments, the first of which may be set up already. The last goes out as @last says. */
static int run_segments(struct weft_frame *frame, struct weft_setup *first, struct weft_run *run,
			struct weft_dispatch *last)
{
	const struct weft_feed feed = { frame->types, frame->data };
	struct weft_operation *operation = frame->operation;
	struct weft_position position = { 0 };
	bool ended = false;
	int err = 0;

	for (; !err && !ended; first = NULL) {
		struct weft_setup *setup = first ? weft_setup_retain(first) : NULL;
		struct weft_dispatch dispatch = { last->queue, .wait = true };
		const struct weft_ir *ir;

		err = weft_operation_check_cancelled(operation);
		if (!err && !setup)
			err = weft_model_get_setup(operation->model, frame->graph, position, &feed,
						   frame->id, &setup);
		err = err ?: bind_segment(frame, setup);
		if (err) {
			weft_setup_release(setup);
			break;
		}
		ir = &setup->variant->ir;
		ended = ir->last;
		position = ir->end;
		if (ended)
			dispatch = *last;
		dispatch.regions = operation->regions;
		dispatch.nr_regions = setup->variant->nr_slots;
		/* Even an empty first one waits for the jobs that write the inputs. */
		if (first || ended || setup->info.nr_kernels)
			err = weft_submit_setup(setup, run, ended, &dispatch);
		if (!err && ir->host)
			err = weft_frame_run_node(frame, ir->host, last->queue);
		weft_setup_release(setup);
	}
	return ended ? err : weft_run_end(run, err);
}

int weft_frame_run(struct weft_frame *frame, struct weft_queue *queue)
{
	struct weft_run run = { frame->graph, frame->operation->model->device, frame->id,
				.stream = frame->operation->stream };
	int err = weft_graph_check_inputs(frame->graph, frame->types, frame->graph->inputs.count);

	if (err)
		return weft_fail(err, "%s: %s", frame->id, weft_last_error());
	weft_run_begin(&run, 0);
	return run_segments(frame, NULL, &run, &(struct weft_dispatch){ queue, .wait = true });
}

static void drop_results(struct weft_operation *operation)
{
	struct weft_tensor **outputs = operation->tensors + operation->nr_inputs;

	for (uint32_t i = 0; i < operation->nr_outputs; i++) {
		if (operation->made[i]) {
			weft_tensor_release(outputs[i]);
			outputs[i] = NULL;
		}
	}
}

int weft_operation_run_stages(struct weft_operation *operation, struct weft_run *run,
			      struct weft_dispatch *dispatch)
{
	const char *const path[3] = { operation->id };
	int err = operation->frame ? 0 : create(operation, run->graph, path, &operation->frame);

	drop_results(operation);
	if (err)
		return weft_run_end(run, err);
	empty(operation->frame, 0, UINT32_MAX);
	for (uint32_t i = 0; i < operation->nr_inputs; i++) {
		const struct weft_tensor *tensor = operation->tensors[i];

		fill(operation->frame, i, &tensor->type, &tensor->region, weft_tensor_peek(tensor));
	}
	err = run_segments(operation->frame, operation->setup, run, dispatch);
	if (err)
		drop_results(operation);
	return err;
}
