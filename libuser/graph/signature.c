// SPDX-License-Identifier: MIT
/* Parsing signatures, and checking nodes against them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/signature.h"

#define MAX_VARIADIC_OUTPUTS (1u << 16)
#define TYPES_TEXT_SIZE 160

struct word {
	const char *text;
	uint32_t value;
};

static const struct word type_sets[] = {
	{ "any", WEFT_ANY_TYPE },
	{ "number", WEFT_NUMBERS },
	{ "float", WEFT_FLOATS },
	{ "integer", WEFT_SIGNED | WEFT_UNSIGNED },
	{ "signed", WEFT_SIGNED },
	{ "unsigned", WEFT_UNSIGNED },
	{ "index", WEFT_INDICES },
	{ "byte", WEFT_BYTES },
	{ "nibble", WEFT_NIBBLES },
	{ "u8", WEFT_TYPE_BIT(WEFT_UINT8) },
	{ "bool", WEFT_BOOLS },
	{ "i16", WEFT_TYPE_BIT(WEFT_INT16) },
	{ "u16", WEFT_TYPE_BIT(WEFT_UINT16) },
	{ "i32", WEFT_TYPE_BIT(WEFT_INT32) },
	{ "i64", WEFT_TYPE_BIT(WEFT_INT64) },
	{ "f32", WEFT_TYPE_BIT(WEFT_FLOAT32) },
	{ 0 },
};

static const struct word layouts[] = {
	{ "rows", WEFT_LAYOUT_ROWS },
	{ "channels", WEFT_LAYOUT_CHANNELS },
	{ "dense", WEFT_LAYOUT_DENSE },
	{ 0 },
};

/* Reads one of @words, none of which starts another, and moves *@text past it. */
static uint32_t take_word(const char **text, const struct word *words)
{
	for (; words->text; words++) {
		if (!strncmp(*text, words->text, strlen(words->text))) {
			*text += strlen(words->text);
			break;
		}
	}
	return words->value;
}

static bool take(const char **text, char mark)
{
	bool found = **text == mark;

	*text += found;
	return found;
}

/* Leaves the number of primes plus 1 in the group, or 0 if the operand is free. */
static struct weft_operand take_operand(const char **text)
{
	struct weft_operand operand = { .group = 1 };

	do
		operand.types |= take_word(text, type_sets);
	while (take(text, '|'));
	while (take(text, '\''))
		operand.group++;
	if (take(text, '~'))
		operand.group = 0;
	operand.flags |= take(text, '?') ? WEFT_OPERAND_OPTIONAL : 0;
	operand.flags |= take(text, '*') ? WEFT_OPERAND_VARIADIC : 0;
	if (take(text, '@'))
		operand.layout = (uint8_t)take_word(text, layouts);
	return operand;
}

/* Numbers each group after its first column. Going backwards leaves the primes there to compare. */
static void number_groups(struct weft_operand *row, size_t count)
{
	while (count--) {
		size_t first = 0;

		while (row[first].types != row[count].types || row[first].group != row[count].group)
			first++;
		if (row[count].group)
			row[count].group = (uint8_t)(first + 1);
	}
}

size_t weft_signature_parse(const char *text, struct weft_operand *cells, size_t capacity,
			    struct weft_signature *signature)
{
	size_t count = 0, start = 0;

	*signature = (struct weft_signature){ cells };
	do {
		for (text += strspn(text, " "); *text && *text != ';'; text += strspn(text, " ")) {
			if (*text == '-')
				signature->nr_inputs = (uint32_t)(count - start);
			else if (count < capacity)
				cells[count++] = take_operand(&text);
			text += strcspn(text, " ;");
		}
		number_groups(cells + start, count - start);
		signature->nr_outputs = (uint32_t)(count - start) - signature->nr_inputs;
		signature->nr_rows++;
		start = count;
	} while (take(&text, ';'));
	return count;
}

static const struct weft_signature *signature_of(const struct weft_op *op)
{
	return op->table ? op->table : weft_op_signature(op);
}

/* The column of tensor @index, among @count columns of which the last may repeat. */
static const struct weft_operand *column(const struct weft_operand *cells, uint32_t count,
					 uint32_t index)
{
	return &cells[index < count ? index : count - 1];
}

static bool repeats(const struct weft_operand *cells, uint32_t count)
{
	return count && cells[count - 1].flags & WEFT_OPERAND_VARIADIC;
}

static const char *next_word(const char *list)
{
	list += strcspn(list, " ");
	return list + strspn(list, " ");
}

static void refuse_inputs(struct weft_scope *scope, const struct weft_node *node)
{
	for (const char *word = node->op->attributes; word && *word; word = next_word(word)) {
		int length = (int)strcspn(word, " #");
		unsigned long index;

		if (word[length] != '#')
			continue;
		index = strtoul(word + length + 1, NULL, 10);
		if (index < node->nr_inputs && node->inputs[index])
			weft_scope_fail(scope, -ENOTSUP, "input %lu, %.*s, is not supported", index,
					length, word);
	}
}

static void admit_tensors(struct weft_scope *scope, const struct weft_node *node)
{
	const struct weft_signature *signature = signature_of(node->op);
	const struct weft_operand *inputs = signature->operands;
	uint32_t most = signature->nr_inputs, least = most;
	bool variadic = repeats(inputs + most, signature->nr_outputs);

	if (node->nr_outputs > (variadic ? MAX_VARIADIC_OUTPUTS : signature->nr_outputs))
		weft_scope_fail(scope, -ENOTSUP, "%u outputs are not supported", node->nr_outputs);
	while (least && inputs[least - 1].flags & WEFT_OPERAND_OPTIONAL)
		least--;
	if (node->nr_inputs < least)
		weft_scope_fail(scope, -EINVAL, "has %u inputs, but takes at least %u",
				node->nr_inputs, least);
	if (node->nr_inputs > most && !repeats(inputs, most))
		weft_scope_fail(scope, -EINVAL, "has %u inputs, but takes at most %u",
				node->nr_inputs, most);
	for (uint32_t i = 0; i < node->nr_inputs; i++)
		if (!node->inputs[i] && column(inputs, most, i)->flags != WEFT_OPERAND_OPTIONAL)
			weft_scope_fail(scope, -EINVAL, "input %u is missing", i);
}

/* What follows @name in the list of an operator's attributes, or NULL. */
static const char *find_attribute(const char *list, const char *name)
{
	for (; list && *list; list = next_word(list)) {
		size_t length = strcspn(list, " <:=");

		if (length == strlen(name) && !memcmp(list, name, length))
			return list + length;
	}
	return NULL;
}

/* Whether @value is in a @rule such as "=4|8". */
static bool is_listed(const char *rule, int64_t value)
{
	char *end;

	while (strtol(rule + 1, &end, 10) != value) {
		if (*end != '|')
			return false;
		rule = end;
	}
	return true;
}

static void admit_attribute(struct weft_scope *scope, const struct weft_node *node,
			    const struct weft_attribute *attribute)
{
	const char *rule = find_attribute(node->op->attributes, attribute->name);
	int64_t value = 0;

	if (!rule)
		weft_scope_fail(scope, -ENOTSUP, "attribute \"%s\" is not supported",
				attribute->name);
	if (attribute->kind == WEFT_ATTRIBUTE_INTS && attribute->count == 1)
		value = *(const int64_t *)attribute->data;
	if (*rule == '<' && node->opset >= strtoul(rule + 1, NULL, 10))
		weft_scope_fail(scope, -EINVAL, "opset %u no longer has attribute \"%s\"",
				node->opset, attribute->name);
	if (*rule == ':' && value &&
	    (value < 0 || value > UINT8_MAX || !weft_dtype_size((uint32_t)value)))
		weft_scope_fail(scope, -ENOTSUP,
				"attribute \"%s\": ONNX type %lld is not supported",
				attribute->name, (long long)value);
	if (*rule == '=' && !is_listed(rule, value))
		weft_scope_fail(scope, -ENOTSUP, "%s = %lld is not supported", attribute->name,
				(long long)value);
}

void weft_signature_admit(struct weft_scope *scope, const struct weft_node *node)
{
	const struct weft_op *op = node->op;

	if (node->opset < op->first_opset || node->opset > weft_op_last_opset(op))
		weft_scope_fail(scope, -ENOTSUP, "opset %u is not supported, only %u to %u",
				node->opset, op->first_opset, weft_op_last_opset(op));
	for (uint32_t i = 0; i < node->nr_attributes; i++)
		admit_attribute(scope, node, &node->attributes[i]);
	refuse_inputs(scope, node);
	admit_tensors(scope, node);
}

/* The first tensor of a node that does not fit a row. */
struct misfit {
	const struct weft_prim *prim; /* NULL if all fit */
	const struct weft_prim *other; /* whose type it should have, if any */
	uint32_t index, types;
};

/* Tensors are numbered through the inputs and then the outputs, of which @count are looked at. */
static struct misfit match_row(const struct weft_call *call, const struct weft_signature *signature,
			       uint32_t row, uint32_t count)
{
	const struct weft_operand *inputs =
		signature->operands + (size_t)row * (signature->nr_inputs + signature->nr_outputs);
	const struct weft_prim *first[UINT8_MAX + 1];
	uint32_t nr_inputs = call->node->nr_inputs;

	for (uint32_t i = 0; i < signature->nr_inputs + signature->nr_outputs; i++)
		first[inputs[i].group] = NULL;
	for (uint32_t i = 0; i < count; i++) {
		const struct weft_prim *prim =
			i < nr_inputs ? call->in[i] : call->out[i - nr_inputs];
		const struct weft_operand *cell =
			i < nr_inputs ? column(inputs, signature->nr_inputs, i) :
					column(inputs + signature->nr_inputs, signature->nr_outputs,
					       i - nr_inputs);

		if (!prim)
			continue;
		if (!weft_prim_has_type(prim, cell->types))
			return (struct misfit){ prim, NULL, i, cell->types };
		if (cell->group && first[cell->group] && first[cell->group]->dtype != prim->dtype)
			return (struct misfit){ prim, first[cell->group], i };
		first[cell->group] = prim;
	}
	return (struct misfit){ 0 };
}

static const char *name_types(uint32_t types, char text[TYPES_TEXT_SIZE])
{
	int length = 0;

	text[0] = '\0';
	for (types &= WEFT_ANY_TYPE | WEFT_NIBBLES; types; types &= types - 1) {
		const char *joint = types & (types - 1) ? ", " : " or ";

		length += snprintf(text + length, (size_t)(TYPES_TEXT_SIZE - length), "%s%s",
				   length ? joint : "",
				   weft_dtype_name((uint32_t)__builtin_ctz(types)));
	}
	return text;
}

/* Blames the tensor at which the best row gave up. */
static void require_row(struct weft_call *call, const struct weft_signature *signature,
			uint32_t count)
{
	uint32_t nr_inputs = call->node->nr_inputs;
	struct misfit best = { 0 };
	char text[TYPES_TEXT_SIZE];
	const char *kind = "input";

	for (uint32_t row = 0; row < signature->nr_rows; row++) {
		struct misfit misfit = match_row(call, signature, row, count);

		if (!misfit.prim)
			return;
		if (!best.prim || misfit.index > best.index)
			best = misfit;
		else if (misfit.index == best.index)
			best.types |= misfit.types;
	}
	if (best.index >= nr_inputs) {
		kind = "output";
		best.index -= nr_inputs;
	}
	if (best.other)
		weft_ir_fail(call->ir, -EINVAL, "%s %u: %s and %s should have one element type",
			     kind, best.index, weft_prim_text(best.other),
			     weft_prim_text(best.prim));
	weft_ir_fail(call->ir, -EINVAL, "%s %u is %s, but should be %s", kind, best.index,
		     weft_prim_text(best.prim), name_types(best.types, text));
}

void weft_signature_lower(struct weft_call *call)
{
	const struct weft_node *node = call->node;
	const struct weft_signature *signature = signature_of(node->op);

	require_row(call, signature, node->nr_inputs);
	node->op->lower(call);
	require_row(call, signature, node->nr_inputs + node->nr_outputs);
}
