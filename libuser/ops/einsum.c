// SPDX-License-Identifier: MIT
/* Einsum, as transposes, sums and matrix products, taken from left to right. */
#include "ops/maths.h"

/* The axes of an ellipsis, counted from its end, come first; then A to Z, then a to z. */
#define FIRST_LETTER WEFT_MAX_RANK
#define NR_LABELS (FIRST_LETTER + 52)
#define BIT(label) (1ull << (label))

struct term {
	struct weft_prim *prim;
	int count;
	int labels[WEFT_MAX_RANK];
};

struct parser {
	struct weft_call *call;
	const char *next, *end;
	int nr_dots; /* axes in the longest ellipsis */
};

static bool accept(struct parser *parser, const char *word)
{
	const char *at = parser->next;

	for (; *word; word++, at++) {
		while (at < parser->end && *at == ' ')
			at++;
		if (at == parser->end || *at != *word)
			return false;
	}
	parser->next = at;
	return true;
}

static int accept_letter(struct parser *parser)
{
	for (int i = 0; i < 52; i++)
		if (accept(parser, (char[]){ (char)(i < 26 ? 'A' + i : 'a' + i - 26), 0 }))
			return FIRST_LETTER + i;
	return -1;
}

static void append(struct weft_ir *ir, struct term *term, int label)
{
	if (term->count == WEFT_MAX_RANK)
		weft_ir_fail(ir, -E2BIG, "a term would have more than %d axes", WEFT_MAX_RANK);
	term->labels[term->count++] = label;
}

/* The term of @prim, or of the result if that is NULL. */
static struct term parse_term(struct parser *parser, struct weft_prim *prim)
{
	struct weft_ir *ir = parser->call->ir;
	struct term term = { prim }, tail = { 0 };
	int label, nr_dots = parser->nr_dots;

	while ((label = accept_letter(parser)) >= 0)
		append(ir, &term, label);
	if (!accept(parser, "..."))
		return term;
	while ((label = accept_letter(parser)) >= 0)
		append(ir, &tail, label);
	if (prim)
		nr_dots = prim->shape.rank - term.count - tail.count;
	if (nr_dots > parser->nr_dots)
		parser->nr_dots = nr_dots;
	while (nr_dots > 0)
		append(ir, &term, --nr_dots);
	for (int i = 0; i < tail.count; i++)
		append(ir, &term, tail.labels[i]);
	return term;
}

static uint64_t labels_of(const struct term *term)
{
	uint64_t set = 0;

	for (int i = 0; i < term->count; i++)
		set |= BIT(term->labels[i]);
	return set;
}

static int axis_of(const struct term *term, int label)
{
	int axis = 0;

	while (axis < term->count - 1 && term->labels[axis] != label)
		axis++;
	return axis;
}

static void forget_axis(struct term *term, int axis)
{
	for (term->count--; axis < term->count; axis++)
		term->labels[axis] = term->labels[axis + 1];
}

static void take_diagonals(struct weft_call *call, struct term *term)
{
	for (int axis = term->count - 1; axis > 0; axis--) {
		int first = axis_of(term, term->labels[axis]);
		struct weft_shape shape = term->prim->shape;
		struct weft_prim *index;

		if (first == axis)
			continue;
		if (!weft_sym_equal(shape.dims[first], shape.dims[axis]))
			weft_call_fail(call, "axes %d and %d of %s have one label", first, axis,
				       weft_prim_text(term->prim));
		index = weft_ramp(call->ir, shape.dims[first], first, shape.rank);
		shape.dims[axis] = weft_ir_int(call->ir, 1);
		index = weft_prim_expand(index, &shape);
		term->prim = weft_take(weft_prim_gather_elements(term->prim, index, axis), axis, 0);
		forget_axis(term, axis);
	}
}

static void sum_all_but(struct term *term, uint64_t kept)
{
	uint32_t axes = 0;
	int count = 0;

	for (int axis = 0; axis < term->count; axis++) {
		if (kept & BIT(term->labels[axis]))
			term->labels[count++] = term->labels[axis];
		else
			axes |= 1u << axis;
	}
	term->count = count;
	if (axes)
		term->prim = weft_prim_reduce(WEFT_REDUCE_SUM, term->prim, axes, false);
}

/* Appends to @to the labels of @from that are in @set, and returns how many @to then has. */
static int collect(struct term *to, const struct term *from, uint64_t set)
{
	for (int i = 0; i < from->count; i++)
		if (set & BIT(from->labels[i]))
			append(from->prim->ir, to, from->labels[i]);
	return to->count;
}

static struct weft_prim *arrange(const struct term *term, const struct term *order)
{
	uint32_t perm[WEFT_MAX_RANK] = { 0 };

	for (int i = 0; i < order->count; i++)
		perm[i] = (uint32_t)axis_of(term, order->labels[i]);
	return weft_prim_transpose(term->prim, perm);
}

static void drop_axis(struct term *term, int axis)
{
	term->prim = weft_take(term->prim, axis, 0);
	forget_axis(term, axis);
}

/* An axis of length 1 broadcasts, which is the same as not having it. */
static void broadcast_shared(struct weft_call *call, struct term *a, struct term *b)
{
	for (int i = a->count - 1; i >= 0; i--) {
		int j = axis_of(b, a->labels[i]);

		if (!(labels_of(b) & BIT(a->labels[i])) ||
		    weft_sym_equal(a->prim->shape.dims[i], b->prim->shape.dims[j]))
			continue;
		if (weft_sym_equals(a->prim->shape.dims[i], 1))
			drop_axis(a, i);
		else if (weft_sym_equals(b->prim->shape.dims[j], 1))
			drop_axis(b, j);
		else
			weft_call_fail(call, "axis %d of %s does not fit axis %d of %s", i,
				       weft_prim_text(a->prim), j, weft_prim_text(b->prim));
	}
}

static struct term contract(struct weft_call *call, struct term a, struct term b, uint64_t needed)
{
	struct term left = { 0 }, right, result;
	struct weft_shape shape;
	int batch, rows, inner;
	uint64_t shared;

	broadcast_shared(call, &a, &b);
	sum_all_but(&a, needed | labels_of(&b));
	sum_all_but(&b, needed | labels_of(&a));
	shared = labels_of(&a) & labels_of(&b);

	/* [batch..., rows..., inner...] times [batch..., inner..., columns...] */
	batch = collect(&left, &a, shared & needed);
	right = left;
	rows = collect(&left, &a, ~shared);
	result = left;
	collect(&left, &a, shared & ~needed);
	inner = collect(&right, &a, shared & ~needed);
	collect(&right, &b, ~shared);
	collect(&result, &b, ~shared);
	a.prim = arrange(&a, &left);
	b.prim = arrange(&b, &right);

	shape = a.prim->shape;
	shape.rank = rows;
	for (int i = inner; i < right.count; i++)
		weft_shape_append(&shape, b.prim->shape.dims[i]);
	a.prim = weft_merge_axes(weft_merge_axes(a.prim, rows, left.count), batch, rows);
	b.prim = weft_merge_axes(weft_merge_axes(b.prim, inner, right.count), batch, inner);
	result.prim =
		inner == batch ? multiply(a.prim, b.prim) : weft_matrix_product(a.prim, b.prim);
	result.prim = weft_prim_reshape(result.prim, &shape);
	return result;
}

/* With no "->": the ellipsis, then the letters that appear once, in alphabetical order. */
static struct term implicit_result(const struct parser *parser, const struct term *terms)
{
	uint64_t seen = 0, again = 0;
	struct term result = { 0 };

	for (uint32_t i = 0; i < parser->call->node->nr_inputs; i++) {
		for (int j = 0; j < terms[i].count; j++) {
			again |= seen & BIT(terms[i].labels[j]);
			seen |= BIT(terms[i].labels[j]);
		}
	}
	for (int label = parser->nr_dots - 1; label >= 0; label--)
		append(parser->call->ir, &result, label);
	for (int label = FIRST_LETTER; label < NR_LABELS; label++)
		if (seen & ~again & BIT(label))
			append(parser->call->ir, &result, label);
	return result;
}

/* Fills in a term per input, and returns the result's. */
static struct term parse(struct weft_call *call, struct term *terms)
{
	const struct weft_attribute *equation = weft_attr(call, "equation", WEFT_ATTRIBUTE_STRING);
	struct parser parser = { call };
	struct term result;
	uint64_t known = 0;

	if (!equation)
		weft_call_fail(call, "attribute \"equation\" is missing");
	parser.next = equation->data;
	parser.end = parser.next + equation->count;
	for (uint32_t i = 0; i < call->node->nr_inputs; i++) {
		if (i && !accept(&parser, ","))
			weft_call_fail(call, "the equation has no term for input %u", i);
		terms[i] = parse_term(&parser, weft_widen(call->in[i]));
		if (terms[i].count != call->in[i]->shape.rank)
			weft_call_fail(call, "term %u of the equation does not fit %s", i,
				       weft_prim_text(call->in[i]));
		known |= labels_of(&terms[i]);
	}
	result =
		accept(&parser, "->") ? parse_term(&parser, NULL) : implicit_result(&parser, terms);
	while (parser.next < parser.end && *parser.next == ' ')
		parser.next++;
	if (parser.next < parser.end)
		weft_call_fail(call, "the equation makes no sense from byte %td on",
			       parser.next - (const char *)equation->data);
	if (labels_of(&result) & ~known || __builtin_popcountll(labels_of(&result)) != result.count)
		weft_call_fail(call,
			       "the equation's result repeats a label, or has one of its own");
	return result;
}

static void lower_einsum(struct weft_call *call)
{
	uint32_t count = call->node->nr_inputs;
	struct term *terms = weft_scope_alloc(&call->ir->scope, count, sizeof(*terms));
	uint64_t *needed = weft_scope_alloc(&call->ir->scope, count, sizeof(*needed));
	struct term result = parse(call, terms), product;

	needed[count - 1] = labels_of(&result);
	for (uint32_t i = count - 1; i > 0; i--)
		needed[i - 1] = needed[i] | labels_of(&terms[i]);
	for (uint32_t i = 0; i < count; i++)
		take_diagonals(call, &terms[i]);
	product = terms[0];
	for (uint32_t i = 1; i < count; i++)
		product = contract(call, product, terms[i], needed[i]);
	sum_all_but(&product, labels_of(&result));
	weft_call_finish(call, arrange(&product, &result));
}

const struct weft_op weft_einsum_ops[] = {
	{ "Einsum", 12, lower_einsum, "number* -> number", "equation" },
	{ 0 },
};
