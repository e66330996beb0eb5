// SPDX-License-Identifier: MIT
/* Gives each of a model's inputs a type and data, from a file or at random. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "npy.h"

/* NAME may contain '=', and the model is not yet there to ask. FILE exists, unless it is wrong. */
static size_t name_length(const char *argument)
{
	const char *first = strchr(argument, '='), *equals = first;

	while (equals && access(equals + 1, F_OK))
		equals = strchr(equals + 1, '=');
	return (equals ? equals : first) - argument;
}

const char **inputs_list_names(const struct options *options, size_t *count)
{
	const char **names;
	size_t size = 1;
	char *text;

	*count = options->nr_inputs + options->nr_shapes;
	for (size_t i = 0; i < options->nr_inputs; i++)
		size += strlen(options->inputs[i]);
	names = calloc(1, *count * sizeof(*names) + size);
	if (!names)
		return NULL;
	text = (char *)(names + *count);
	for (size_t i = 0; i < options->nr_inputs; i++) {
		size_t length = name_length(options->inputs[i]);

		names[i] = memcpy(text, options->inputs[i], length);
		text += length + 1;
	}
	for (size_t i = 0; i < options->nr_shapes; i++)
		names[options->nr_inputs + i] = options->shapes[i].name;
	return names;
}

static int no_such_input(const struct session *session, const char *name, size_t length)
{
	char known[1024] = "none";
	size_t used = 0;

	for (size_t i = 0; i < session->nr_inputs && used < sizeof(known); i++)
		used += snprintf(known + used, sizeof(known) - used, "%s\"%s\"", i ? ", " : "",
				 weft_graph_input_name(session->graph, i));
	return fail(-EINVAL, "%s has no input \"%.*s\"; it has %s%s", session->options->operand,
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
	return err ? err : shapes_check_names(session);
}

static int read_file(struct session *session, size_t index)
{
	uint32_t dtype = weft_graph_input_type(session->graph, index)->dtype;
	const char *file = session->inputs[index].file, *extension = strrchr(file, '.');
	struct array *array = &session->inputs[index].array;
	int err = extension && !strcmp(extension, ".pb") ?
			  weft_onnx_read_tensor(file, &array->type, &array->data) :
			  npy_read(file, array);

	if (!err)
		err = shapes_check(session, index, file);
	if (err || array->type.dtype == dtype)
		return err;
	err = array_cast(array, dtype);
	return err ? fail(err, "%s: %s", file, weft_last_error()) : 0;
}

static int name_input(const struct session *session, size_t index, int err)
{
	const char *name = weft_graph_input_name(session->graph, index);

	return err ? fail(err, "input \"%s\": %s", name, weft_last_error()) : 0;
}

int inputs_choose_types(struct session *session)
{
	int err = 0;

	/* First those whose lengths are given, which the others follow. */
	for (size_t i = 0; !err && i < session->nr_inputs; i++)
		if (session->inputs[i].shape)
			err = name_input(session, i, shapes_choose(session, i));
	for (size_t i = 0; !err && i < session->nr_inputs; i++)
		if (!session->inputs[i].shape && !session->inputs[i].file)
			err = name_input(session, i, shapes_choose(session, i));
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

	for (size_t i = 0; !err && i < session->nr_inputs; i++)
		if (session->inputs[i].file)
			err = name_input(session, i, read_file(session, i));
	if (!err)
		err = inputs_choose_types(session);
	for (size_t i = 0; !err && i < session->nr_inputs; i++)
		if (!session->inputs[i].file)
			err = name_input(session, i,
					 array_randomize(&session->inputs[i].array, i + 1));
	return err;
}
