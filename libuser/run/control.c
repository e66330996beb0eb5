// SPDX-License-Identifier: MIT
/* The nodes that the host runs between segments: control flow, and users' callbacks. */
#include <stdlib.h>
#include <string.h>

#include "graph/custom.h"
#include "ops/control.h"
#include "run/frame.h"

/* The values that one output of a body took, turn by turn. */
struct series {
	struct weft_type type;
	uint64_t size; /* of one */
	char *bytes;
	uint64_t capacity; /* in turns */
};

/* A Loop or a Scan, under way. */
struct iteration {
	struct weft_frame *frame, *body;
	const struct weft_node *node;
	struct weft_queue *queue;
	uint32_t first_input, first_output; /* the body's first state; the node's too, for inputs */
	uint32_t nr_states;
	struct series *series; /* per output of the node, past the states */
	int64_t turn;
};

#define node_fail(node, code, format, ...) \
	weft_fail(code, "%s: " format, (node)->label, __VA_ARGS__)

static uint32_t input_cell(const struct weft_node *node, uint32_t index)
{
	return weft_value_cell(node->inputs[index]);
}

static int read_input(const struct weft_frame *frame, const struct weft_node *node, uint32_t index,
		      const void **data)
{
	*data = frame->data[input_cell(node, index)];
	if (!*data)
		return node_fail(node, -EINVAL, "the host must read input %u, which it cannot map",
				 index);
	return 0;
}

/* Leaves *@value alone if the input is left out. */
static int read_scalar(const struct weft_frame *frame, const struct weft_node *node, uint32_t index,
		       int64_t *value)
{
	const void *data;
	int err;

	if (index >= node->nr_inputs || !node->inputs[index])
		return 0;
	err = read_input(frame, node, index, &data);
	if (!err)
		*value = (int64_t)weft_element_bits(frame->types[input_cell(node, index)].dtype,
						    data, 0);
	return err;
}

static int run_callback(struct weft_frame *frame, const struct weft_node *node)
{
	const void *data;
	int err = 0;

	for (uint32_t i = 0; !err && i < node->nr_inputs; i++)
		if (node->inputs[i])
			err = read_input(frame, node, i, &data);
	err = err ?: weft_custom_infer_cells(node, frame->types);
	for (uint32_t i = 0; i < node->nr_outputs; i++) {
		uint32_t cell = weft_value_cell(&node->outputs[i]);
		struct weft_type type = frame->types[cell];

		/* It is the frame that counts a cell as filled. */
		frame->types[cell].dtype = WEFT_ANY_DTYPE;
		err = err ?: weft_frame_allocate(frame, cell, &type, NULL);
	}
	return err ?: weft_custom_compute(node, frame->types, frame->data);
}

/* Runs a body once, on the inputs of @node from @first on that are present. */
static int run_once(struct weft_frame *frame, const struct weft_node *node, uint32_t body,
		    uint32_t first, struct weft_queue *queue)
{
	struct weft_frame *child;
	int err = weft_frame_enter(frame, node, body, &child);

	if (err)
		return err;
	for (uint32_t i = first, port = 0; i < node->nr_inputs; i++)
		if (node->inputs[i])
			weft_frame_borrow(child, port++, frame, input_cell(node, i));
	err = weft_frame_run(child, queue);
	for (uint32_t i = 0; !err && i < node->nr_outputs; i++)
		weft_frame_borrow(frame, weft_value_cell(&node->outputs[i]), child,
				  weft_output_cell(child->graph, i));
	return err;
}

/* Points a cell at a state: the node's input at first, and then the body's latest output. */
static void pass_state(const struct iteration *it, uint32_t state, struct weft_frame *to,
		       uint32_t cell)
{
	if (it->turn)
		weft_frame_borrow(to, cell, it->body,
				  weft_output_cell(it->body->graph, it->first_output + state));
	else
		weft_frame_borrow(to, cell, it->frame,
				  input_cell(it->node, it->first_input + state));
}

static int begin_turn(struct iteration *it)
{
	int err = weft_frame_enter(it->frame, it->node, 0, &it->body);

	for (uint32_t i = 0; !err && i < it->nr_states; i++)
		pass_state(it, i, it->body, it->first_input + i);
	return err;
}

static int extend(struct iteration *it, uint32_t output)
{
	uint32_t cell = weft_output_cell(it->body->graph, it->first_output + output);
	char first[WEFT_TYPE_TEXT_SIZE], now[WEFT_TYPE_TEXT_SIZE];
	const struct weft_type *type = &it->body->types[cell];
	struct series *series = &it->series[output];
	uint64_t turn = (uint64_t)it->turn;

	if (!turn)
		*series = (struct series){ *type, it->body->cells[cell].region.size };
	if (!weft_type_equal(&series->type, type))
		return node_fail(it->node, -EINVAL, "the body's output %u was %s, but is now %s",
				 it->first_output + output, weft_type_format(&series->type, first),
				 weft_type_format(type, now));
	if (turn == WEFT_CMD_MAX_DIM)
		return node_fail(it->node, -E2BIG, "output %u would have 2^31 rows", output);
	if (turn == series->capacity) {
		char *larger = reallocarray(series->bytes, 2 * turn + 1, series->size + 1);

		if (!larger)
			return weft_no_memory();
		series->bytes = larger;
		series->capacity = 2 * turn + 1;
	}
	memcpy(series->bytes + turn * series->size, it->body->data[cell], series->size);
	return 0;
}

static int end_turn(struct iteration *it)
{
	int err = weft_frame_run(it->body, it->queue);

	for (uint32_t i = it->nr_states; !err && i < it->node->nr_outputs; i++)
		err = extend(it, i);
	it->turn++;
	return err;
}

/* Entry @index of one of Scan's lists, in which each defaults to 0. */
static int64_t listed(const struct weft_node *node, const char *name, uint32_t index)
{
	const struct weft_attribute *list = weft_node_attribute(node, name);

	return list ? ((const int64_t *)list->data)[index] : 0;
}

static int listed_axis(const struct weft_node *node, const char *name, uint32_t index, int rank,
		       int *axis)
{
	int64_t given = listed(node, name, index);

	if (given < -rank || given >= rank)
		return node_fail(node, -EINVAL, "axis %lld of %s is out of range for rank %d",
				 (long long)given, name, rank);
	*axis = (int)(given < 0 ? given + rank : given);
	return 0;
}

/* How the slice at one position along an axis lies in a whole tensor. */
struct slicing {
	uint64_t nr_runs, run_size, stride;
};

static struct slicing slicing_of(const struct weft_type *whole, int axis)
{
	struct slicing slicing = { 1, weft_dtype_size(whole->dtype) };

	for (int i = 0; i < whole->rank; i++)
		if (i != axis)
			*(i < axis ? &slicing.nr_runs : &slicing.run_size) *=
				(uint64_t)whole->dims[i];
	slicing.stride = slicing.run_size * (uint64_t)whole->dims[axis];
	if (!slicing.run_size)
		slicing.nr_runs = 0;
	return slicing;
}

static int stack(struct iteration *it, uint32_t output)
{
	const struct series *series = &it->series[output];
	const struct weft_node *node = it->node;
	bool reverse = listed(node, "scan_output_directions", output - it->nr_states);
	struct weft_type type = series->type;
	const char *from = series->bytes;
	struct slicing slicing;
	int axis, err;
	void *to;

	if (type.rank++ == WEFT_MAX_RANK)
		return node_fail(node, -ENOTSUP, "output %u would have over %d axes", output,
				 WEFT_MAX_RANK);
	err = listed_axis(node, "scan_output_axes", output - it->nr_states, type.rank, &axis);
	if (err)
		return err;
	for (int i = axis; i < type.rank; i++)
		type.dims[i] = i == axis ? it->turn : series->type.dims[i - 1];
	err = weft_frame_allocate(it->frame, weft_value_cell(&node->outputs[output]), &type, &to);
	if (err)
		return err;
	slicing = slicing_of(&type, axis);
	for (int64_t turn = 0; turn < it->turn; turn++) {
		uint64_t start =
			(uint64_t)(reverse ? it->turn - 1 - turn : turn) * slicing.run_size;

		for (uint64_t i = 0; i < slicing.nr_runs; i++, from += slicing.run_size)
			memcpy((char *)to + start + i * slicing.stride, from, slicing.run_size);
	}
	return 0;
}

/* Gives the series the types that a first turn, now begun, would give. */
static int infer_series(struct iteration *it)
{
	struct weft_frame *body = it->body;
	const struct weft_ir *ir;
	struct weft_setup *setup;
	int err = weft_graph_check_inputs(body->graph, body->types, body->graph->inputs.count);

	if (!err)
		err = weft_model_get_setup(
			body->operation->model, body->graph, (struct weft_position){ 0 },
			&(struct weft_feed){ body->types, body->data }, body->id, &setup);
	if (err)
		return err;
	ir = &setup->variant->ir;
	if (!ir->last)
		err = node_fail(
			it->node, -ENOTSUP, "%s",
			"it makes no turn, and its body does not declare the types of its outputs");
	for (uint32_t i = it->nr_states; !err && i < it->node->nr_outputs; i++)
		it->series[i].type = setup->types[ir->nr_inputs + it->first_output + i];
	weft_setup_release(setup);
	return err;
}

/* With no turns. Data may decide the types, or the body may not fit what it is never run on. */
static int imagine_turn(struct iteration *it)
{
	const struct weft_port *outputs = it->body->graph->outputs.items + it->first_output;
	int err = infer_series(it);

	if (!err || err == -ENOMEM)
		return err;
	for (uint32_t i = it->nr_states; i < it->node->nr_outputs; i++) {
		if (outputs[i].hint.dtype == WEFT_ANY_DTYPE)
			return err;
		it->series[i].type = outputs[i].hint;
	}
	return 0;
}

static int set_scalar(struct weft_frame *frame, uint32_t cell, uint32_t dtype, int64_t value)
{
	const struct weft_type *declared = weft_graph_input_type(frame->graph, cell);
	/* Some bodies declare it as a vector of one. */
	const struct weft_type type = { dtype, declared->rank == 1, { 1 } };
	void *data;
	int err = weft_frame_allocate(frame, cell, &type, &data);

	if (!err)
		memcpy(data, &value, weft_dtype_size(dtype));
	return err;
}

static int begin_loop_turn(struct iteration *it, int64_t going)
{
	int err = begin_turn(it);

	err = err ?: set_scalar(it->body, 0, WEFT_INT64, it->turn);
	return err ?: set_scalar(it->body, 1, WEFT_BOOL, going);
}

static int read_condition(const struct iteration *it, int64_t *going)
{
	uint32_t cell = weft_output_cell(it->body->graph, 0);
	char text[WEFT_TYPE_TEXT_SIZE];

	if (it->body->types[cell].dtype != WEFT_BOOL || it->body->cells[cell].region.size != 1)
		return node_fail(it->node, -EINVAL, "the body's condition is %s, not one bool",
				 weft_type_format(&it->body->types[cell], text));
	*going = (int64_t)weft_element_bits(WEFT_BOOL, it->body->data[cell], 0);
	return 0;
}

static int run_loop(struct iteration *it)
{
	const struct weft_node *node = it->node;
	/* With no condition among its inputs, a loop only passes the body's on. */
	bool heeded = node->nr_inputs > 1 && node->inputs[1];
	int64_t limit = INT64_MAX, going = 1;
	int err = read_scalar(it->frame, node, 0, &limit);

	err = err ?: read_scalar(it->frame, node, 1, &going);
	it->first_input = 2;
	it->first_output = 1;
	it->nr_states = node->nr_inputs > 2 ? node->nr_inputs - 2 : 0;
	while (!err && it->turn < limit && (going || !heeded)) {
		err = begin_loop_turn(it, going);
		err = err ?: end_turn(it);
		err = err ?: read_condition(it, &going);
	}
	if (!err && !it->turn && node->nr_outputs > it->nr_states)
		err = begin_loop_turn(it, going) ?: imagine_turn(it);
	return err;
}

/* Gives the body this turn's slice of a scanned input, and checks its length against *@length. */
static int pass_slice(struct iteration *it, uint32_t input, int64_t *length)
{
	const struct weft_type *whole = &it->frame->types[input_cell(it->node, input)];
	bool reverse = listed(it->node, "scan_input_directions", input - it->nr_states);
	struct weft_type type = { whole->dtype, whole->rank - 1 };
	struct slicing slicing;
	const void *from;
	uint64_t start;
	int axis, err;
	void *to;

	err = listed_axis(it->node, "scan_input_axes", input - it->nr_states, whole->rank, &axis);
	if (err)
		return err;
	if (*length >= 0 && *length != whole->dims[axis])
		return node_fail(it->node, -EINVAL, "its inputs have lengths %lld and %lld",
				 (long long)*length, (long long)whole->dims[axis]);
	*length = whole->dims[axis];
	for (int i = 0; i < type.rank; i++)
		type.dims[i] = whole->dims[i + (i >= axis)];
	err = read_input(it->frame, it->node, input, &from);
	if (!err)
		err = weft_frame_allocate(it->body, input, &type, &to);
	if (err || !*length)
		return err;
	slicing = slicing_of(whole, axis);
	start = (uint64_t)(reverse ? *length - 1 - it->turn : it->turn) * slicing.run_size;
	for (uint64_t i = 0; i < slicing.nr_runs; i++)
		memcpy((char *)to + i * slicing.run_size,
		       (const char *)from + start + i * slicing.stride, slicing.run_size);
	return 0;
}

static int run_scan(struct iteration *it)
{
	const struct weft_node *node = it->node;
	int64_t length = -1;
	int err;

	it->nr_states = node->nr_inputs - (uint32_t)listed(node, "num_scan_inputs", 0);
	do {
		err = begin_turn(it);
		for (uint32_t i = it->nr_states; !err && i < node->nr_inputs; i++)
			err = pass_slice(it, i, &length);
		if (!err && length)
			err = end_turn(it);
		else if (!err && node->nr_outputs > it->nr_states)
			err = imagine_turn(it);
	} while (!err && it->turn < length);
	return err;
}

static int iterate(struct weft_frame *frame, const struct weft_node *node, struct weft_queue *queue)
{
	struct iteration it = { frame, .node = node, .queue = queue };
	int err;

	it.series = calloc(node->nr_outputs, sizeof(*it.series));
	if (!it.series)
		return weft_no_memory();
	err = node->op->variant == WEFT_CONTROL_LOOP ? run_loop(&it) : run_scan(&it);
	for (uint32_t i = 0; i < node->nr_outputs; i++) {
		if (!err && i < it.nr_states)
			pass_state(&it, i, frame, weft_value_cell(&node->outputs[i]));
		else if (!err)
			err = stack(&it, i);
		free(it.series[i].bytes);
	}
	free(it.series);
	return err;
}

int weft_frame_run_node(struct weft_frame *frame, const struct weft_node *node,
			struct weft_queue *queue)
{
	int64_t condition = 0;
	int err;

	if (weft_node_has_callback(node))
		return run_callback(frame, node);
	switch (node->op->variant) {
	case WEFT_CONTROL_CALL:
		return run_once(frame, node, 0, 0, queue);
	case WEFT_CONTROL_IF:
		err = read_scalar(frame, node, 0, &condition);
		return err ?: run_once(frame, node, !!condition, 1, queue);
	default:
		return iterate(frame, node, queue);
	}
}
