// SPDX-License-Identifier: MIT
/* The profiler, the dumper and the describer, on any device. The command line's tests read more. */
#include <fcntl.h>
#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>

#include "graph_fixture.h"

/* Writable in a guest too. */
#define FOLDER "/dev/shm/weft-dump-XXXXXX"
#define ODD_NAME "../a \"b\"\n\xff"

/* f(x) = elu(-x), where the negation is in a nested graph. */
static struct weft_operation *nested(struct weft_device *device, uint32_t flags)
{
	struct weft_graph *graph = graph_in(NULL), *body = graph_in(graph);
	const struct weft_attribute alpha = { "alpha", WEFT_ATTRIBUTE_FLOATS, 1, &(float){ 0.5f } };
	struct weft_value *x = add_input(graph, ANYTHING);
	struct weft_operation *operation;

	giving(body, VALUES(NODE(body, "Neg", "neg", x)));
	x = add_node(graph, SIZED(weft_node_desc, "weft::Call", "f", NULL, 0,
				  ATTRIBUTES(BODY("body", body))));
	x = add_node(graph, SIZED(weft_node_desc, "LeakyRelu", ODD_NAME, &x, 1, &alpha, 1));
	operation = operation_of(model_of(device, giving(graph, &x, 1), MODEL(flags)));
	MUST(weft_operation_set_id(operation, "top"));
	return operation;
}

static FILE *scratch_file(void)
{
	FILE *file = fdopen(memfd_create("json", MFD_CLOEXEC), "w+");

	MUST(!file);
	return file;
}

static json_t *read_back(FILE *file)
{
	json_t *value;

	rewind(file);
	value = json_loadf(file, 0, NULL);
	fclose(file);
	return value;
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static const json_t *find(const json_t *array, const char *key, const char *text)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (!strcmp(text_of(json_array_get(array, i), key), text))
			return json_array_get(array, i);
	return NULL;
}

static double number_of(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

TEST_F(on, the_profiler_traces_the_host_s_calls_and_the_kernels_of_nested_graphs)
{
	struct weft_operation *operation = nested(self->device, WEFT_MODEL_NO_FUSION);
	struct weft_profile_row row = { sizeof(row) };
	const json_t *events, *kernel, *run;
	struct weft_profiler *profiler;
	FILE *file = scratch_file();
	json_t *trace;

	MUST(weft_profiler_create(&profiler));
	MUST(weft_profiler_watch(profiler, weft_operation_graph(operation)));
	MUST(BIND(operation, number(self->device, 2)) || run_once(operation));
	MUST(weft_operation_execute(operation,
				    SIZED(weft_arguments, TENSORS(number(self->device, 1))),
				    new_queue(self->device), NULL));
	MUST(weft_profiler_get_row(profiler, 0, &row));
	EXPECT_STREQ("top/f/neg", row.node);
	EXPECT_TRUE(row.nr_calls == 2 && row.flops == 2 && row.bytes == 16 && row.time_ns);

	MUST(weft_profiler_write(profiler, file));
	trace = read_back(file);
	events = json_object_get(trace, "traceEvents");
	for (const char *const *name =
		     (const char *[]){ "setup", "prepare", "launch", "execute", NULL };
	     *name; name++)
		EXPECT_STREQ("host", text_of(find(events, "name", *name), "cat"));
	EXPECT_NE(find(events, "name", "top/../a \"b\"\n\\xff"), NULL);
	/* Whatever the device's clock is, a kernel lies within the call that waited for it. */
	kernel = find(events, "name", "top/f/neg");
	run = find(events, "name", "run");
	EXPECT_TRUE(number_of(kernel, "ts") >= number_of(run, "ts"));
	EXPECT_TRUE(number_of(kernel, "ts") <= number_of(run, "ts") + number_of(run, "dur"));
	json_decref(trace);

	weft_profiler_clear(profiler);
	EXPECT_EQ(weft_profiler_get_row(profiler, 0, &row), -ERANGE);
	weft_profiler_release(profiler);
}

/* The one float in a file that the dumper wrote, which this removes. */
static float take_dump(const char *folder, const char *name)
{
	char path[128];
	float value = 99;
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "rb");
	MUST(!file || fseek(file, -4, SEEK_END) || !fread(&value, 4, 1, file));
	MUST(fclose(file) || unlink(path));
	return value;
}

TEST_F(on, the_dumper_writes_the_inputs_and_outputs_of_chosen_nodes)
{
	struct weft_operation *operation = nested(self->device, WEFT_MODEL_NO_FUSION);
	char folder[] = FOLDER;
	struct weft_dumper *dumper;

	MUST(!mkdtemp(folder));
	MUST(weft_dumper_create(weft_operation_graph(operation),
				SIZED(weft_dumper_options, folder,
				      LIST(const char *, "top/f/neg", ODD_NAME),
				      WEFT_DUMPER_INPUTS),
				&dumper));
	MUST(BIND(operation, number(self->device, 2)));
	MUST(weft_operation_launch(operation, new_queue(self->device), NULL));
	EXPECT_EQ(weft_dumper_flush(dumper), 0);
	weft_dumper_release(dumper);
	EXPECT_TRUE(take_dump(folder, "000000-f_neg-in0.npy") == 2);
	EXPECT_TRUE(take_dump(folder, "000001-f_neg-out0.npy") == -2);
	EXPECT_TRUE(take_dump(folder, "000002-.._a__b___-in0.npy") == -2);
	EXPECT_TRUE(take_dump(folder, "000003-.._a__b___-out0.npy") == -1);
	take_dump(folder, "index.jsonl");
	EXPECT_EQ(rmdir(folder), 0);
}

TEST_F(on, the_dumper_reports_a_node_that_is_fused_or_unknown_and_a_missing_folder)
{
	static const char *const names[] = { "fused", "nobody" };
	char folder[] = FOLDER, index[64];
	struct weft_dumper *dumper;

	MUST(!mkdtemp(folder));
	for (int i = 0; i < 2; i++) {
		struct weft_graph *graph = graph_in(NULL);
		struct weft_value *x = NODE(graph, "Neg", "fused", add_input(graph, ANYTHING));
		struct weft_operation *operation;

		giving(graph, VALUES(NODE(graph, "Abs", NULL, x)));
		operation = operation_of(model_of(self->device, graph, NULL));
		MUST(weft_dumper_create(graph, SIZED(weft_dumper_options, folder, &names[i], 1),
					&dumper));
		MUST(BIND(operation, number(self->device, 2)) || run_once(operation));
		EXPECT_ERROR(i ? -ENOENT : -ENODATA, names[i], weft_dumper_flush(dumper));
		weft_dumper_release(dumper);
	}
	snprintf(index, sizeof(index), "%s/index.jsonl", folder);
	MUST(unlink(index) || rmdir(folder));
	EXPECT_ERROR(
		-ENOENT, folder,
		weft_dumper_create(graph_in(NULL), SIZED(weft_dumper_options, folder), &dumper));
}

TEST_F(on, an_operation_describes_its_parameters_and_structure_as_json)
{
	struct weft_operation *operation = nested(self->device, 0);
	const char *id = NULL, *op = NULL, *inner = NULL, *kernel = NULL;
	FILE *file = scratch_file();
	double alpha = 0;
	int stream = 0;
	json_t *value;

	EXPECT_ERROR(-EINVAL, "not been set up", weft_operation_describe(operation, file));
	MUST(weft_operation_set_stream(operation, 3) || BIND(operation, number(self->device, 2)));
	MUST(weft_operation_describe(operation, file));
	value = read_back(file);
	ASSERT_EQ(json_unpack(value, "{s:{s:s, s:i}, s:[{s:s}, {s:s}, {s:{s:[f]}}], s:[{s:s}]}",
			      "operation", "id", &id, "stream", &stream, "nodes", "op", &op, "id",
			      &inner, "attributes", "alpha", &alpha, "kernels", "kernel", &kernel),
		  0);
	EXPECT_TRUE(!strcmp(id, "top") && stream == 3 && alpha == 0.5);
	EXPECT_TRUE(!strcmp(op, "weft::Call") && !strcmp(inner, "f/neg") && *kernel);
	json_decref(value);
}

TEST_HARNESS_MAIN
