// SPDX-License-Identifier: MIT
/* The type that a kernel is given, on engines that offer different ones. */
#include <weft/model.h>

#include "compile/passes.h"
#include "graph/lower.h"

#include "checks.h"

#define F16 WEFT_TYPE_BIT(WEFT_FLOAT16)
#define F32 WEFT_TYPE_BIT(WEFT_FLOAT32)
#define F64 WEFT_TYPE_BIT(WEFT_FLOAT64)

/* The type in which x times x is computed, or an error. The result must keep that of x. */
static int product_type(uint32_t dtype, uint32_t offered, uint32_t flags)
{
	struct weft_engine_desc engine = { "test", .panel_width = 8 };
	const struct weft_type type = { dtype, 2, { 4, 4 } };
	struct weft_value *inputs[2], *output;
	const struct weft_node_desc node = { sizeof(node), "MatMul", .inputs = inputs,
					     .nr_inputs = 2 };
	struct weft_ir ir = { 0 };
	struct weft_graph *graph;
	int result;

	engine.types[WEFT_KERNEL_MATMUL] = offered;
	MUST(weft_graph_create(&graph));
	MUST(weft_graph_add_input(graph, "x", &type, &inputs[0]));
	inputs[1] = inputs[0];
	MUST(weft_graph_add_node(graph, &node, &output));
	MUST(weft_graph_add_output(graph, "y", output));
	MUST(weft_graph_lower(graph, (struct weft_position){ 0 }, &(struct weft_feed){ &type },
			      &ir));
	result = weft_passes_run(&ir, &engine, flags);
	if (!result) {
		const struct weft_prim *prim = weft_prim_resolve(ir.outputs[0]);

		MUST(prim->dtype != dtype);
		while (prim->kind != WEFT_PRIM_MATMUL)
			prim = weft_prim_resolve(prim->inputs[0]);
		result = (int)prim->dtype;
	}
	weft_arena_free(&ir.scope.arena);
	weft_graph_release(graph);
	return result;
}

TEST(the_exact_type_comes_first)
{
	EXPECT_EQ(WEFT_FLOAT16, product_type(WEFT_FLOAT16, F16 | F32 | F64, 0));
	EXPECT_EQ(WEFT_FLOAT64, product_type(WEFT_FLOAT64, F32 | F64, WEFT_MODEL_ALLOW_NARROWING));
}

TEST(then_the_nearest_wider_one)
{
	EXPECT_EQ(WEFT_FLOAT32, product_type(WEFT_FLOAT16, F32 | F64, 0));
	EXPECT_EQ(WEFT_FLOAT32, product_type(WEFT_BFLOAT16, F16 | F32, 0));
	EXPECT_EQ(WEFT_FLOAT64, product_type(WEFT_FLOAT32, F16 | F64, WEFT_MODEL_ALLOW_NARROWING));
	EXPECT_EQ(WEFT_INT32, product_type(WEFT_INT8, F32 | WEFT_INDICES, 0));
}

TEST(a_narrower_one_only_if_allowed)
{
	EXPECT_ERROR(-ENOTSUP, "narrowing is not allowed", product_type(WEFT_FLOAT64, F32, 0));
	EXPECT_EQ(WEFT_FLOAT32, product_type(WEFT_FLOAT64, F32, WEFT_MODEL_ALLOW_NARROWING));
}

TEST(integers_never_become_floats)
{
	EXPECT_ERROR(-ENOTSUP, "int64 is not supported",
		     product_type(WEFT_INT64, F32 | F64, WEFT_MODEL_ALLOW_NARROWING));
}

TEST_HARNESS_MAIN
