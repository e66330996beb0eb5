// SPDX-License-Identifier: MIT
/* Gives each of a model's inputs a type and data, from -i, --shape and --random. */
#include <string.h>

#include "npy.h"

static int no_such_input(const struct session *session, const char *name, size_t length)
{
	char known[1024] = "none";
	size_t used = 0;

	for (size_t i = 0; i < session->nr_inputs && used < sizeof(known); i++)
		used += snprintf(known + used, sizeof(known) - used, "%s\"%s\"", i ? ", " : "",
				 weft_graph_input_name(session->graph, i));
	return fail(-EINVAL, "%s has no input \"%.*s\"; it has %s%s", session->options->model,
		    (int)length, name, known, used < sizeof(known) ? "" : "...");
}

static int check_unset(const struct session *session, size_t index)
{
	if (session->inputs[index].file || session->inputs[index].shape)
		return fail(-EINVAL, "input \"%s\" is given twice",
			    weft_graph_input_name(session->graph, index));
	return 0;
}

/* Both NAME and FILE may contain '=', so the longest name that the model has wins. */
static int match_file(struct session *session, const char *argument)
{
	size_t best = 0, best_length = 0;
	int err;

	for (size_t i = 0; i < session->nr_inputs; i++) {
		const char *name = weft_graph_input_name(session->graph, i);
		size_t length = strlen(name);

		if (length > best_length && !strncmp(argument, name, length) &&
		    argument[length] == '=') {
			best = i;
			best_length = length;
		}
	}
	if (!best_length)
		return no_such_input(session, argument, strcspn(argument, "="));
	err = check_unset(session, best);
	session->inputs[best].file = argument + best_length + 1;
	return err;
}

static int match_shape(struct session *session, const struct shape_option *shape)
{
	for (size_t i = 0; i < session->nr_inputs; i++) {
		int err;

		if (strcmp(shape->name, weft_graph_input_name(session->graph, i)) != 0)
			continue;
		err = check_unset(session, i);
		session->inputs[i].shape = &shape->type;
		return err;
	}
	return no_such_input(session, shape->name, strlen(shape->name));
}

int inputs_match(struct session *session)
{
	const struct options *options = session->options;
	int err = 0;

	for (size_t i = 0; !err && i < options->nr_inputs; i++)
		err = match_file(session, options->inputs[i]);
	for (size_t i = 0; !err && i < options->nr_shapes; i++)
		err = match_shape(session, &options->shapes[i]);
	return err;
}

static int check_fit(const char *source, const struct weft_type *given,
		     const struct weft_type *wanted)
{
	char given_text[WEFT_TYPE_TEXT_SIZE], wanted_text[WEFT_TYPE_TEXT_SIZE];
	bool fits = wanted->rank == WEFT_DYNAMIC || wanted->rank == given->rank;

	for (int i = 0; fits && i < wanted->rank; i++)
		fits = wanted->dims[i] == WEFT_DYNAMIC || wanted->dims[i] == given->dims[i];
	if (fits && given->dtype == wanted->dtype)
		return 0;
	return fail(-EINVAL, "wrong %s: %s has %s, but the model takes %s",
		    fits ? "element type" : "shape", source, weft_type_format(given, given_text),
		    weft_type_format(wanted, wanted_text));
}

static int choose_type(struct input *input, const struct weft_type *declared)
{
	struct weft_type *type = &input->array.type;
	uint64_t bytes;
	int err;

	*type = input->shape ? *input->shape : *declared;
	type->dtype = declared->dtype;
	if (type->rank == WEFT_DYNAMIC) {
		input->assumed = true;
		return fail(-EINVAL, "the model leaves its rank open, so it needs --shape");
	}
	for (int i = 0; i < type->rank; i++) {
		if (type->dims[i] == WEFT_DYNAMIC) {
			type->dims[i] = i ? ASSUMED_OTHER_AXES : ASSUMED_FIRST_AXIS;
			input->assumed = true;
		}
	}
	err = check_fit("--shape", type, declared);
	return err ? err : weft_type_bytes(type, &bytes);
}

static int read_file(struct input *input, const struct weft_type *declared)
{
	const char *extension = strrchr(input->file, '.');
	struct array *array = &input->array;
	int err = extension && !strcmp(extension, ".pb") ?
			  weft_onnx_read_tensor(input->file, &array->type, &array->data) :
			  npy_read(input->file, array);

	return err ? err : check_fit(input->file, &array->type, declared);
}

static int name_input(const struct session *session, size_t index, int err)
{
	const char *name = weft_graph_input_name(session->graph, index);

	return err ? fail(err, "input \"%s\": %s", name, weft_last_error()) : 0;
}

int inputs_choose_types(struct session *session)
{
	int err = 0;

	for (size_t i = 0; !err && i < session->nr_inputs; i++) {
		err = choose_type(&session->inputs[i], weft_graph_input_type(session->graph, i));
		err = name_input(session, i, err);
	}
	return err;
}

static int check_complete(const struct session *session)
{
	char missing[1024], text[WEFT_TYPE_TEXT_SIZE];
	size_t used = 0, count = 0;

	for (size_t i = 0; i < session->nr_inputs; i++) {
		if (session->inputs[i].file)
			continue;
		if (used < sizeof(missing))
			used += snprintf(
				missing + used, sizeof(missing) - used, "%s\"%s\" (%s)",
				count ? ", " : "", weft_graph_input_name(session->graph, i),
				weft_type_format(weft_graph_input_type(session->graph, i), text));
		count++;
	}
	if (!count)
		return 0;
	return fail(-EINVAL, "missing input%s %s%s; use -i NAME=FILE or --random",
		    count > 1 ? "s" : "", missing, used < sizeof(missing) ? "" : "...");
}

int inputs_read(struct session *session)
{
	int err = session->options->random ? 0 : check_complete(session);

	for (size_t i = 0; !err && i < session->nr_inputs; i++) {
		const struct weft_type *declared = weft_graph_input_type(session->graph, i);
		struct input *input = &session->inputs[i];

		err = input->file ? read_file(input, declared) : choose_type(input, declared);
		if (!err && !input->file)
			err = array_randomize(&input->array, i + 1);
		err = name_input(session, i, err);
	}
	return err;
}
