// SPDX-License-Identifier: MIT
/* One table of options, from which each command takes some, for both parsing and help. */
#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

#define DEFAULT_RUNS 20
#define MAX_RUNS 100000000
#define MAX_SECONDS 1e9
/* In upper case, a key is another command's meaning for the same short option. */
#define SHORT_KEYS "ioOh"

static const struct {
	char key;
	const char *name, *argument, *help;
} table[] = {
	{ 'i', "input", "NAME=FILE", "an input: a .npy file, or an ONNX tensor named *.pb" },
	{ 'o', "output", "DIR", "write DIR/0.npy, 1.npy... in the model's output order" },
	{ 'c', "cast", NULL, "convert input files to the element types that the model takes" },
	{ 'r', "random", NULL, "fill the inputs that have no file with seeded random data" },
	{ 's', "shape", "NAME=1x128", "the shape of an input that has no file" },
	{ 'D', "dim", "NAME=N", "the length of every input axis that has this name" },
	{ 'n', "runs", "N", "how many runs to time (default 20)" },
	{ 'C', "capacity", "BYTES", "stop at a plan this small, and fail if none is found" },
	{ 'L', "time-limit", "S", "seconds to spend on a smaller plan for a CSV file" },
	{ 'O', "output", "OUT.csv", "write the buffers with their offsets" },
	{ 'V', "svg", "FILE", "draw the offsets against time" },
	{ 'd', "device", "NAME", "embedded or accelN (default $WEFT_DEVICE, or one that works)" },
	{ 'e', "engine", "NAME", "the engine that the device must have: cpu or hip" },
	{ 't', "threads", "N", "the most threads that compute at once" },
	{ 'S', "streams", "N", "the most streams that branches are spread over, up to 8" },
	{ 'w', "no-winograd", NULL, "have each convolution sum only its own taps" },
	{ 'a', "allow-narrowing", NULL, "let a kernel that lacks float64 use float32" },
	{ 'T', "trace", "FILE", "write a trace that Perfetto opens" },
	{ 'P', "profile", NULL, "also show each node's time, GFLOP/s and GB/s" },
	{ 'U', "dump", "DIR", "turn fusion off, and write every node's outputs to DIR" },
	{ 'N', "dump-node", "NAME", "dump only the nodes so named, with their inputs" },
	{ 'G', "dot", NULL, "draw the kernels and their streams, for Graphviz" },
	{ 'j', "json", NULL, "report in JSON" },
	{ 'K', "cdi", NULL, "print a Container Device Interface spec, for /etc/cdi/weft.json" },
	{ 'M', "prometheus", NULL, "report in Prometheus's text format" },
	{ 'A', "device", "NAME", "the accel device (default $WEFT_DEVICE, or accel0)" },
	{ 'W', "weight", "N", "the share of engine time, from 1 to 10000 (default 100)" },
	{ 'l', "limit", "NAME=N", "a limit, such as memory=8G or jobs=512" },
	{ 'X', "clear", NULL, "forget the settings" },
	{ 'h', "help", NULL, "show this help" },
};

static bool accepts(const struct command *command, char key)
{
	return key == 'h' || strchr(command->accepts, key);
}

void options_print_help(const struct command *command)
{
	printf("Usage: weft %s %s\n\n%s.\n\n", command->name, command->synopsis, command->summary);
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		int width;

		if (!accepts(command, table[i].key))
			continue;
		width = strchr(SHORT_KEYS, table[i].key) ?
				printf("  -%c, ", tolower(table[i].key)) :
				printf("      ");
		width += printf("--%s %s", table[i].name,
				table[i].argument ? table[i].argument : "");
		printf("%*s%s\n", 26 - width, "", table[i].help);
	}
}

/* Reads the digits at @text, and returns their end; NULL if there are none, or too many. */
static const char *parse_number(const char *text, uint32_t max, uint32_t *number)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 10);

	*number = value;
	return *text >= '0' && *text <= '9' && value <= max ? end : NULL;
}

static int parse_count(const char *option, const char *text, uint32_t max, uint32_t *count)
{
	const char *end = parse_number(text, max, count);

	if (!end || *end || !*count)
		return fail(-EINVAL, "%s takes a whole number from 1 to %u, not \"%s\"", option,
			    max, text);
	return 0;
}

static int parse_capacity(const char *text, uint64_t *capacity)
{
	char *end;

	*capacity = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || !*capacity || *capacity > INT64_MAX)
		return fail(-EINVAL,
			    "--capacity takes a number of bytes from 1 to 2^63 - 1, not \"%s\"",
			    text);
	return 0;
}

static int parse_time_limit(const char *text, double *seconds)
{
	char *end;

	*seconds = strtod(text, &end);
	if (end == text || *end || !(*seconds >= 0 && *seconds <= MAX_SECONDS))
		return fail(-EINVAL, "--time-limit takes seconds, such as 2.5, not \"%s\"", text);
	return 0;
}

/* Reads "1x128", or "" for a scalar. */
static bool parse_dims(const char *at, struct weft_type *type)
{
	while (*at) {
		uint32_t dim;

		if (type->rank == WEFT_MAX_RANK || (type->rank && *at++ != 'x'))
			return false;
		at = parse_number(at, INT32_MAX, &dim);
		if (!at)
			return false;
		type->dims[type->rank++] = dim;
	}
	return true;
}

static int parse_shape(const char *text, struct shape_option *shape)
{
	const char *equals = strrchr(text, '=');

	if (!equals || !parse_dims(equals + 1, &shape->type))
		return fail(-EINVAL,
			    "--shape takes NAME=1x128, with at most %d axes below 2^31, not \"%s\"",
			    WEFT_MAX_RANK, text);
	shape->name = strndup(text, equals - text);
	return shape->name ? 0 : no_memory();
}

static int parse_dim(struct options *options, const char *text)
{
	struct dim_option *dim = &options->dims[options->nr_dims];
	const char *equals = strrchr(text, '=');
	const char *end = equals ? parse_number(equals + 1, INT32_MAX, &dim->length) : NULL;

	if (!end || *end)
		return fail(-EINVAL, "--dim takes NAME=N, with N below 2^31, not \"%s\"", text);
	dim->name = strndup(text, equals - text);
	if (!dim->name)
		return no_memory();
	options->nr_dims++;
	for (const struct dim_option *other = options->dims; other < dim; other++)
		if (!strcmp(other->name, dim->name))
			return fail(-EINVAL, "--dim gives \"%s\" twice", dim->name);
	return 0;
}

static int apply(struct options *options, int key, const char *argument)
{
	switch (key) {
	case 'i':
		options->inputs[options->nr_inputs++] = argument;
		if (!strchr(argument, '='))
			return fail(-EINVAL, "-i takes NAME=FILE, not \"%s\"", argument);
		break;
	case 'o':
		options->output = argument;
		if (!*argument)
			return fail(-EINVAL, "-o takes a folder, not an empty name");
		break;
	case 'r':
		options->random = true;
		break;
	case 's':
		return parse_shape(argument, &options->shapes[options->nr_shapes++]);
	case 'D':
		return parse_dim(options, argument);
	case 'c':
		options->cast = true;
		break;
	case 'n':
		return parse_count("--runs", argument, MAX_RUNS, &options->runs);
	case 'C':
		return parse_capacity(argument, &options->capacity);
	case 'L':
		options->has_time_limit = true;
		return parse_time_limit(argument, &options->time_limit);
	case 'O':
	case 'V':
		*(key == 'O' ? &options->output : &options->svg) = argument;
		if (!*argument)
			return fail(-EINVAL, "an output file needs a name");
		break;
	case 'A':
	case 'd':
		options->device.name = argument;
		break;
	case 'e':
		options->device.engine = argument;
		break;
	case 't':
		return parse_count("--threads", argument, INT32_MAX, &options->device.threads);
	case 'S':
		return parse_count("--streams", argument, WEFT_MAX_STREAMS, &options->streams);
	case 'w':
		options->model_flags |= WEFT_MODEL_NO_WINOGRAD;
		break;
	case 'a':
		options->model_flags |= WEFT_MODEL_ALLOW_NARROWING;
		break;
	case 'T':
		options->trace = argument;
		return *argument ? 0 : fail(-EINVAL, "--trace takes a file, not an empty name");
	case 'P':
		options->profile = true;
		break;
	case 'U':
		options->dump = argument;
		options->model_flags |= WEFT_MODEL_NO_FUSION;
		return *argument ? 0 : fail(-EINVAL, "--dump takes a folder, not an empty name");
	case 'N':
		options->dump_nodes[options->nr_dump_nodes++] = argument;
		break;
	case 'G':
		options->dot = true;
		break;
	case 'W':
		options->has_settings = true;
		return parse_count("--weight", argument, WEFT_TENANT_MAX_WEIGHT,
				   &options->tenant.weight);
	case 'l':
		options->has_settings = true;
		return tenant_parse_limit(&options->tenant, argument);
	case 'X':
		options->clear = true;
		break;
	case 'K':
		options->cdi = true;
		break;
	case 'M':
		options->prometheus = true;
		break;
	case 'j':
		options->json = true;
		break;
	default:
		options->help = true;
	}
	return 0;
}

static int add_operand(struct options *options, const struct command *command, const char *text)
{
	if (options->operand || !command->operand)
		return fail(-EINVAL, "unexpected argument \"%s\"%s", text,
			    options->nr_inputs ? " (each input needs its own -i)" : "");
	options->operand = text;
	return 0;
}

static int scan(struct options *options, const struct command *command, int argc, char **argv)
{
	struct option known[ARRAY_SIZE(table) + 1] = { 0 }, *next = known;
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (accepts(command, table[i].key))
			*next++ = (struct option){ table[i].name, table[i].argument != NULL, NULL,
						   table[i].key };
	while (!err) {
		/* With the leading '-', operands come back in place, as key 1. */
		const char *word = argv[optind];
		int key = getopt_long(argc, argv, "-:i:o:h", known, NULL);

		if (key == -1)
			break;
		if (key == 'o' && accepts(command, 'O'))
			key = 'O';
		if (key == 1)
			err = add_operand(options, command, optarg);
		else if (key == ':')
			err = fail(-EINVAL, "option \"%s\" needs a value", word);
		else if (!accepts(command, (char)key))
			err = fail(-EINVAL, "unknown option \"%s\"", word);
		else
			err = apply(options, key, optarg);
	}
	for (int i = optind; !err && i < argc; i++)
		err = add_operand(options, command, argv[i]);
	return err;
}

int options_parse(struct options *options, const struct command *command, int argc, char **argv)
{
	int err;

	*options = (struct options){
		.inputs = calloc(argc, sizeof(*options->inputs)),
		.shapes = calloc(argc, sizeof(*options->shapes)),
		.dims = calloc(argc, sizeof(*options->dims)),
		.dump_nodes = calloc(argc, sizeof(*options->dump_nodes)),
		.device.size = sizeof(options->device),
		.runs = DEFAULT_RUNS,
	};
	if (!options->inputs || !options->shapes || !options->dims || !options->dump_nodes)
		return no_memory();
	err = scan(options, command, argc, argv);
	if (err || options->help)
		return err;
	if (command->operand && !options->operand)
		return fail(-EINVAL, "no %s is named", command->operand);
	if (options->nr_dump_nodes && !options->dump)
		return fail(-EINVAL, "--dump-node needs --dump");
	if (options->dot && options->json)
		return fail(-EINVAL, "--dot and --json cannot go together");
	if (options->prometheus && options->json)
		return fail(-EINVAL, "--prometheus and --json cannot go together");
	if ((options->nr_shapes || options->nr_dims) && accepts(command, 'r') && !options->random)
		return fail(-EINVAL, "%s needs --random", options->nr_shapes ? "--shape" : "--dim");
	return 0;
}

void options_fini(struct options *options)
{
	for (size_t i = 0; i < options->nr_shapes; i++)
		free(options->shapes[i].name);
	for (size_t i = 0; i < options->nr_dims; i++)
		free(options->dims[i].name);
	free(options->dump_nodes);
	free(options->dims);
	free(options->shapes);
	free(options->inputs);
}
