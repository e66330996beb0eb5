// SPDX-License-Identifier: MIT
/* RNN, GRU and LSTM, unrolled over time. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "ops/activation.h"
#include "ops/maths.h"

#define ATTRIBUTES                                                                        \
	"activation_alpha activation_beta activations clip direction hidden_size layout " \
	"output_sequence<7"
#define INPUTS "float float float float? i32? float?"

enum {
	X,
	INPUT_WEIGHTS,
	HIDDEN_WEIGHTS,
	BIASES,
	LENGTHS,
	FIRST_STATE, /* the hidden state, then LSTM's cell */
	PEEPHOLES = FIRST_STATE + 2
};

/* One direction of a node. */
struct layer {
	struct weft_call *call;
	int64_t size;
	struct weft_curve curves[3];
	struct weft_prim *weights; /* [size, gates * size] */
	struct weft_prim *bias; /* what the step adds to their product; may be NULL */
	struct weft_prim *peepholes;
	struct weft_prim *state[2];
};

struct cell {
	/* Advances the state, given the product of one step's input, [batch, gates * size]. */
	void (*step)(struct layer *layer, struct weft_prim *input);
	int nr_gates, nr_states, nr_curves;
	int curves[3];
};

static struct weft_prim *gates(const struct layer *layer, struct weft_prim *x, int first, int count)
{
	return weft_narrow(x, x->shape.rank - 1, first * layer->size, count * layer->size);
}

static struct weft_prim *apply(const struct layer *layer, int index, struct weft_prim *x)
{
	const struct weft_curve *curve = &layer->curves[index];

	return curve->apply(x, curve->alpha, curve->beta);
}

static struct weft_prim *activate(const struct layer *layer, int index, struct weft_prim *x)
{
	float limit = weft_attr_float(layer->call, "clip", INFINITY);

	return apply(layer, index, isinf(limit) ? x : clamp(x, -limit, limit));
}

static void rnn_step(struct layer *layer, struct weft_prim *input)
{
	input = add(weft_matrix_product(layer->state[0], layer->weights), input);
	layer->state[0] = activate(layer, 0, input);
}

static void gru_step(struct layer *layer, struct weft_prim *input)
{
	struct weft_prim *h = layer->state[0], *weights = gates(layer, layer->weights, 2, 1);
	struct weft_prim *open = weft_matrix_product(h, gates(layer, layer->weights, 0, 2));
	struct weft_prim *update, *reset, *fresh;

	open = activate(layer, 0, add(open, gates(layer, input, 0, 2)));
	update = gates(layer, open, 0, 1);
	reset = gates(layer, open, 1, 1);
	if (weft_attr_int(layer->call, "linear_before_reset", 0)) {
		fresh = weft_matrix_product(h, weights);
		fresh = multiply(reset, layer->bias ? add(fresh, layer->bias) : fresh);
	} else {
		fresh = weft_matrix_product(multiply(reset, h), weights);
	}
	fresh = activate(layer, 1, add(fresh, gates(layer, input, 2, 1)));
	layer->state[0] = add(multiply(plus(negate(update), 1), fresh), multiply(update, h));
}

/* Gate 0 is the input's, 1 the output's and 2 the one that forgets. */
static struct weft_prim *lstm_gate(const struct layer *layer, struct weft_prim *sums, int gate)
{
	struct weft_prim *sum = gates(layer, sums, gate, 1);

	if (layer->peepholes)
		sum = add(sum, multiply(gates(layer, layer->peepholes, gate, 1), layer->state[1]));
	return activate(layer, 0, sum);
}

static void lstm_step(struct layer *layer, struct weft_prim *input)
{
	struct weft_prim *sums = add(weft_matrix_product(layer->state[0], layer->weights), input);
	struct weft_prim *admit = lstm_gate(layer, sums, 0);
	struct weft_prim *retain = weft_attr_int(layer->call, "input_forget", 0) ?
					   plus(negate(admit), 1) :
					   lstm_gate(layer, sums, 2);

	layer->state[1] = add(multiply(retain, layer->state[1]),
			      multiply(admit, activate(layer, 1, gates(layer, sums, 3, 1))));
	layer->state[0] = multiply(lstm_gate(layer, sums, 1), apply(layer, 2, layer->state[1]));
}

static const struct cell cells[] = {
	{ rnn_step, 1, 1, 1, { WEFT_CURVE_TANH } },
	{ gru_step, 3, 1, 2, { WEFT_CURVE_SIGMOID, WEFT_CURVE_TANH } },
	{ lstm_step, 4, 2, 3, { WEFT_CURVE_SIGMOID, WEFT_CURVE_TANH, WEFT_CURVE_TANH } },
};

static const struct cell *cell_of(const struct weft_call *call)
{
	return &cells[call->node->op->variant];
}

/* Entry @index of the activations, whose names are separated by commas. */
static struct weft_curve named_curve(struct weft_call *call, const struct weft_attribute *names,
				     int index)
{
	const char *name = names->data, *end = name + names->count, *comma;
	size_t length;

	for (; (comma = memchr(name, ',', (size_t)(end - name))) && index; index--)
		name = comma + 1;
	if (index)
		weft_call_fail(call, "attribute \"activations\" is too short");
	length = (size_t)((comma ? comma : end) - name);
	for (int i = 0; i < WEFT_NR_CURVES; i++)
		if (strlen(weft_curves[i].name) == length &&
		    !strncasecmp(weft_curves[i].name, name, length))
			return weft_curves[i];
	weft_call_refuse(call, "activation \"%.*s\" is not supported",
			 length < 64 ? (int)length : 64, name);
}

static void take_parameter(struct weft_call *call, const char *name, uint32_t *used, float *value)
{
	const struct weft_attribute *list = weft_attr(call, name, WEFT_ATTRIBUTE_FLOATS);

	if (list && *used < list->count)
		*value = ((const float *)list->data)[(*used)++];
}

/* Each function that has parameters takes the next ones of the node's lists. */
static void read_curves(struct layer *layer, int direction)
{
	struct weft_call *call = layer->call;
	const struct weft_attribute *names = weft_attr(call, "activations", WEFT_ATTRIBUTE_STRING);
	const struct cell *cell = cell_of(call);
	uint32_t nr_alphas = 0, nr_betas = 0;

	for (int i = 0; i < (direction + 1) * cell->nr_curves; i++) {
		struct weft_curve *curve = &layer->curves[i % cell->nr_curves];

		*curve = names && names->count ? named_curve(call, names, i) :
						 weft_curves[cell->curves[i % cell->nr_curves]];
		if (curve->nr_parameters > 0)
			take_parameter(call, "activation_alpha", &nr_alphas, &curve->alpha);
		if (curve->nr_parameters > 1)
			take_parameter(call, "activation_beta", &nr_betas, &curve->beta);
	}
}

/* Input @index for one direction, or NULL. */
static struct weft_prim *own_part(struct weft_call *call, int index, int axis, int direction)
{
	return call->in[index] ? weft_take(weft_widen(call->in[index]), axis, direction) : NULL;
}

/* The products of all the steps' inputs at once, with every bias that can be added to them. */
static struct weft_prim *project(struct layer *layer, struct weft_prim *x, int direction)
{
	struct weft_call *call = layer->call;
	struct weft_prim *biases = own_part(call, BIASES, 0, direction), *hidden;
	int count = cell_of(call)->nr_gates;

	x = weft_matrix_product(
		x, weft_prim_move_axis(own_part(call, INPUT_WEIGHTS, 0, direction), 0, 1));
	if (!biases)
		return x;
	hidden = gates(layer, biases, count, count);
	if (weft_attr_int(call, "linear_before_reset", 0)) {
		layer->bias = gates(layer, hidden, 2, 1);
		hidden = weft_join(gates(layer, hidden, 0, 2), weft_zeros(x, &layer->bias->shape),
				   0);
	}
	return add(x, add(gates(layer, biases, 0, count), hidden));
}

/* Runs @layer over @inputs[time, batch, ...], and returns its hidden states in the same form. */
static struct weft_prim *unroll(struct layer *layer, struct weft_prim *inputs, bool backwards)
{
	struct weft_call *call = layer->call;
	const struct cell *cell = cell_of(call);
	uint32_t count = weft_call_unroll(call, inputs->shape.dims[0]);
	struct weft_prim **outputs = weft_scope_alloc(&call->ir->scope, count, sizeof(void *));
	struct weft_prim *lengths = call->in[LENGTHS], *live;

	if (!count)
		return weft_narrow(weft_insert_axis(layer->state[0], 0), 0, 0, 0);
	if (lengths) {
		/* The look-up fails the run for a length past the end. */
		lengths = weft_checked_index(lengths, weft_ir_int(call->ir, count + 1LL));
		lengths = weft_prim_along(lengths, 0, 2);
	}
	for (uint32_t i = 0; i < count; i++) {
		struct weft_prim *old[] = { layer->state[0], layer->state[1] };
		uint32_t time = backwards ? count - 1 - i : i;

		cell->step(layer, weft_take(inputs, 0, time));
		outputs[time] = layer->state[0];
		if (!lengths)
			continue;
		live = less(weft_prim_number(lengths, time), lengths);
		outputs[time] = keep_if(live, outputs[time], 0);
		for (size_t j = 0; j < ARRAY_SIZE(old) && old[j]; j++)
			layer->state[j] = choose(live, layer->state[j], old[j]);
	}
	for (int j = 0; lengths && j < cell->nr_states; j++)
		layer->state[j] = keep_if(invert(is_zero(lengths)), layer->state[j], 0);
	return weft_stack(outputs, count, 0);
}

/* Returns the hidden size. */
static int64_t check_shapes(struct weft_call *call, struct weft_prim *x, int nr_directions,
			    bool batch_first)
{
	struct weft_ir *ir = call->ir;
	int64_t size = weft_sym_fix(weft_prim_dim(call->in[HIDDEN_WEIGHTS], -1));
	struct weft_sym *directions = weft_ir_int(ir, nr_directions), *batch = x->shape.dims[1];
	struct weft_sym *hidden = weft_ir_int(ir, size);
	struct weft_sym *all = weft_sym_affine(hidden, cell_of(call)->nr_gates, 0);

	if (weft_attr_int(call, "hidden_size", size) != size)
		weft_call_fail(call, "hidden_size differs from the weights, %s",
			       weft_prim_text(call->in[HIDDEN_WEIGHTS]));
	weft_call_require_shape(call, INPUT_WEIGHTS, WEFT_SHAPE(directions, all, x->shape.dims[2]));
	weft_call_require_shape(call, HIDDEN_WEIGHTS, WEFT_SHAPE(directions, all, hidden));
	weft_call_require_shape(call, BIASES, WEFT_SHAPE(directions, weft_sym_affine(all, 2, 0)));
	weft_call_require_shape(call, LENGTHS, WEFT_SHAPE(batch));
	for (int i = FIRST_STATE; i < PEEPHOLES; i++)
		weft_call_require_shape(call, i,
					batch_first ? WEFT_SHAPE(batch, directions, hidden) :
						      WEFT_SHAPE(directions, batch, hidden));
	weft_call_require_shape(call, PEEPHOLES,
				WEFT_SHAPE(directions, weft_sym_affine(hidden, 3, 0)));
	return size;
}

static void lower_recurrent(struct weft_call *call)
{
	static const char *const directions[] = { "forward", "reverse", "bidirectional", NULL };
	int way = weft_attr_choice(call, "direction", directions), count = way == 2 ? 2 : 1;
	int batch_first = !!weft_attr_int(call, "layout", 0), nr_states = cell_of(call)->nr_states;
	struct weft_prim *x, *y, *sequences[2], *states[2][2];
	int64_t size;

	weft_call_require_rank(call, X, 3, 3);
	weft_call_require_rank(call, HIDDEN_WEIGHTS, 3, 3);
	x = weft_prim_move_axis(weft_widen(call->in[X]), batch_first, 0);
	size = check_shapes(call, x, count, batch_first);

	for (int i = 0; i < count; i++) {
		struct layer layer = { call, size, .peepholes = own_part(call, PEEPHOLES, 0, i) };

		read_curves(&layer, i);
		layer.weights = weft_prim_move_axis(own_part(call, HIDDEN_WEIGHTS, 0, i), 0, 1);
		for (int j = 0; j < nr_states; j++) {
			layer.state[j] = own_part(call, FIRST_STATE + j, batch_first, i);
			if (!layer.state[j])
				layer.state[j] =
					weft_zeros(x, WEFT_SHAPE(x->shape.dims[1],
								 weft_ir_int(call->ir, size)));
		}
		sequences[i] = unroll(&layer, project(&layer, x, i), way == 1 || i);
		for (int j = 0; j < nr_states; j++)
			states[j][i] = layer.state[j];
	}
	y = weft_stack(sequences, (uint32_t)count, 1);
	weft_call_finish(call, batch_first ? weft_prim_move_axis(y, 2, 0) : y);
	for (int j = 0; j < nr_states; j++)
		weft_call_offer(call, 1 + j,
				weft_prim_cast(weft_stack(states[j], (uint32_t)count, batch_first),
					       call->in[X]->dtype));
}

const struct weft_op weft_recurrent_ops[] = {
	{ "RNN", 1, lower_recurrent, INPUTS " -> float float?", ATTRIBUTES, 0 },
	{ "GRU", 3, lower_recurrent, INPUTS " -> float float?", ATTRIBUTES " linear_before_reset",
	  1 },
	{ "LSTM", 1, lower_recurrent, INPUTS " float? float? -> float float? float?",
	  ATTRIBUTES " input_forget", 2 },
	{ 0 },
};
