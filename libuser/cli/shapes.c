// SPDX-License-Identifier: MIT
/* Chooses the shapes of inputs that have no file, from --shape, --dim and the other inputs. */
#include <string.h>

#include "cli.h"

static bool is_called(const struct session *session, size_t input, int axis, const char *name)
{
	const char *own = weft_graph_axis_name(session->graph, input, axis);

	return own && !strcmp(own, name);
}

/* Whether an axis called @name comes before axis @end of input @last. */
static bool find_axis(const struct session *session, const char *name, size_t last, int end)
{
	for (size_t i = 0; i <= last && i < session->nr_inputs; i++)
		for (int axis = 0; axis < (i < last ? WEFT_MAX_RANK : end); axis++)
			if (is_called(session, i, axis, name))
				return true;
	return false;
}

static int no_such_axis(const struct session *session, const char *name)
{
	char known[1024] = "none";
	size_t used = 0;

	for (size_t i = 0; i < session->nr_inputs; i++) {
		for (int axis = 0; axis < WEFT_MAX_RANK && used < sizeof(known); axis++) {
			const char *own = weft_graph_axis_name(session->graph, i, axis);

			if (own && !find_axis(session, own, i, axis))
				used += snprintf(known + used, sizeof(known) - used, "%s\"%s\"",
						 used ? ", " : "", own);
		}
	}
	return fail(-EINVAL, "%s has no input axis named \"%s\"; it has %s%s",
		    session->options->operand, name, known, used < sizeof(known) ? "" : "...");
}

int shapes_check_names(const struct session *session)
{
	const struct options *options = session->options;

	for (size_t i = 0; i < options->nr_dims; i++)
		if (!find_axis(session, options->dims[i].name, session->nr_inputs, 0))
			return no_such_axis(session, options->dims[i].name);
	return 0;
}

static const struct dim_option *find_dim(const struct options *options, const char *name)
{
	for (size_t i = 0; name && i < options->nr_dims; i++)
		if (!strcmp(options->dims[i].name, name))
			return &options->dims[i];
	return NULL;
}

int shapes_check(const struct session *session, size_t index, const char *source)
{
	const struct weft_type *wanted = weft_graph_input_type(session->graph, index);
	const struct weft_type *given = &session->inputs[index].array.type;
	char given_text[WEFT_TYPE_TEXT_SIZE], wanted_text[WEFT_TYPE_TEXT_SIZE];
	bool fits = wanted->rank == WEFT_DYNAMIC || wanted->rank == given->rank;

	for (int i = 0; fits && i < wanted->rank; i++)
		fits = wanted->dims[i] == WEFT_DYNAMIC || wanted->dims[i] == given->dims[i];
	if (!fits || (given->dtype != wanted->dtype && !session->options->cast))
		return fail(-EINVAL, "wrong %s: %s has %s, but the model takes %s%s",
			    fits ? "element type" : "shape", source,
			    weft_type_format(given, given_text),
			    weft_type_format(wanted, wanted_text),
			    fits ? "; --cast converts it" : "");

	for (int i = 0; i < wanted->rank; i++) {
		const struct dim_option *dim =
			find_dim(session->options, weft_graph_axis_name(session->graph, index, i));

		if (dim && dim->length != given->dims[i])
			return fail(-EINVAL, "wrong shape: %s has %s, but --dim makes \"%s\" %u",
				    source, weft_type_format(given, given_text), dim->name,
				    dim->length);
	}
	return 0;
}

/* The length that an input which has its type gives to an axis called @name, or WEFT_DYNAMIC. */
static int64_t known_length(const struct session *session, const char *name, bool *assumed)
{
	for (size_t i = 0; name && i < session->nr_inputs; i++) {
		const struct input *input = &session->inputs[i];

		for (int axis = 0; axis < input->array.type.rank; axis++) {
			if (input->array.type.dims[axis] == WEFT_DYNAMIC ||
			    !is_called(session, i, axis, name))
				continue;
			*assumed = input->assumed & 1u << axis;
			return input->array.type.dims[axis];
		}
	}
	return WEFT_DYNAMIC;
}

static void choose_length(const struct session *session, size_t index, int axis)
{
	const char *name = weft_graph_axis_name(session->graph, index, axis);
	const struct dim_option *dim = find_dim(session->options, name);
	struct input *input = &session->inputs[index];
	bool assumed = !dim;
	int64_t length = dim ? dim->length : known_length(session, name, &assumed);

	if (length == WEFT_DYNAMIC)
		length = axis ? ASSUMED_OTHER_AXES : ASSUMED_FIRST_AXIS;
	input->array.type.dims[axis] = length;
	input->assumed |= (unsigned int)assumed << axis;
}

int shapes_choose(struct session *session, size_t index)
{
	const struct weft_type *declared = weft_graph_input_type(session->graph, index);
	struct input *input = &session->inputs[index];
	struct weft_type *type = &input->array.type;
	uint64_t bytes;
	int err;

	*type = input->shape ? *input->shape : *declared;
	type->dtype = declared->dtype;
	if (type->rank == WEFT_DYNAMIC) {
		input->assumed = ~0u;
		return fail(-EINVAL, "the model leaves its rank open, so it needs --shape");
	}
	for (int i = 0; i < type->rank; i++)
		if (type->dims[i] == WEFT_DYNAMIC)
			choose_length(session, index, i);
	err = shapes_check(session, index, "--shape");
	return err ? err : weft_type_bytes(type, &bytes);
}
