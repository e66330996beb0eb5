// SPDX-License-Identifier: MIT
/* The parts of <weft/onnx.h> that the command line does not reach. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <kselftest_harness.h>
#include <weft/weft.h>

/* y = x + w, for float32[1], where w is external data in the file "w". */
/* clang-format off */
static const char model[] =
	"\x08\x0a"
	"\x3a\x40"
		"\x0a\x0e" "\x0a\x01x" "\x0a\x01w" "\x12\x01y" "\x22\x03" "Add"
		"\x2a\x18" "\x08\x01" "\x10\x01" "\x42\x01w"
			"\x6a\x0d" "\x0a\x08" "location" "\x12\x01w" "\x70\x01"
		"\x5a\x0f" "\x0a\x01x" "\x12\x0a\x0a\x08" "\x08\x01" "\x12\x04\x0a\x02\x08\x01"
		"\x62\x03" "\x0a\x01y"
	"\x42\x02" "\x10\x12";
/* clang-format on */
#define MODEL_SIZE (sizeof(model) - 1)

FIXTURE(onnx)
{
	char folder[32];
	char weights[40];
	struct weft_onnx_options options;
};

FIXTURE_SETUP(onnx)
{
	const float w = 2;
	FILE *file;

	strcpy(self->folder, "/tmp/weft-onnx-XXXXXX");
	ASSERT_NE(NULL, mkdtemp(self->folder));
	snprintf(self->weights, sizeof(self->weights), "%s/w", self->folder);
	file = fopen(self->weights, "wb");
	ASSERT_NE(NULL, file);
	EXPECT_EQ(1u, fwrite(&w, sizeof(w), 1, file));
	EXPECT_EQ(0, fclose(file));
	self->options = (struct weft_onnx_options){ sizeof(self->options), self->folder };
}

FIXTURE_TEARDOWN(onnx)
{
	unlink(self->weights);
	rmdir(self->folder);
}

TEST_F(onnx, memory_is_needed_only_during_the_call)
{
	const struct weft_type type = { WEFT_FLOAT32, 1, { 1 } };
	struct weft_graph *graph = NULL;
	char copy[MODEL_SIZE];
	struct weft_type output;

	memcpy(copy, model, sizeof(copy));
	ASSERT_EQ(0, weft_onnx_load_memory(copy, sizeof(copy), &self->options, &graph));
	memset(copy, 0, sizeof(copy));
	EXPECT_STREQ("x", weft_graph_input_name(graph, 0));
	EXPECT_STREQ("y", weft_graph_output_name(graph, 0));
	ASSERT_EQ(0, weft_graph_infer(graph, &type, 1, &output, 1));
	EXPECT_EQ(1, output.rank);
	weft_graph_release(graph);
}

TEST(external_data_in_memory_needs_a_folder)
{
	struct weft_graph *graph = NULL;

	EXPECT_EQ(-EINVAL, weft_onnx_load_memory(model, MODEL_SIZE, NULL, &graph));
	EXPECT_NE(NULL, strstr(weft_last_error(), "needs a folder"));
	EXPECT_EQ(NULL, graph);
}

static int load_prefix(size_t size, const struct weft_onnx_options *options)
{
	/* Of the exact size, so that the sanitiser sees a read past its end. */
	char *prefix = malloc(size);
	struct weft_graph *graph = NULL;
	int err;

	if (!prefix)
		return -ENOMEM;
	memcpy(prefix, model, size);
	err = weft_onnx_load_memory(prefix, size, options, &graph);
	weft_graph_release(graph);
	free(prefix);
	return err;
}

TEST_F(onnx, every_prefix_is_refused)
{
	struct weft_graph *graph = NULL;
	size_t size = 1;

	EXPECT_EQ(-EINVAL, weft_onnx_load_memory(NULL, 0, NULL, &graph));
	while (size < MODEL_SIZE && load_prefix(size, &self->options) == -EINVAL)
		size++;
	EXPECT_EQ(MODEL_SIZE, size);
}

TEST_F(onnx, options_may_grow)
{
	struct {
		struct weft_onnx_options known;
		uint64_t newer;
	} options = { self->options, 1 };
	struct weft_graph *graph = NULL;

	options.known.size = 0;
	EXPECT_EQ(-EINVAL, weft_onnx_load_memory(model, MODEL_SIZE, &options.known, &graph));
	options.known.size = sizeof(options);
	EXPECT_EQ(-E2BIG, weft_onnx_load_memory(model, MODEL_SIZE, &options.known, &graph));
	options.newer = 0;
	EXPECT_EQ(0, weft_onnx_load_memory(model, MODEL_SIZE, &options.known, &graph));
	weft_graph_release(graph);
}

TEST_HARNESS_MAIN
