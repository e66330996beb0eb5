/* SPDX-License-Identifier: MIT */
/*
 * Operators of your own. Once registered, one is used like any other: in graphs, alone, and by ONNX
 * models. It is either lowered to other operators or computed by a callback on the host.
 *
 * Callbacks may be called from any thread, and their results must depend only on their arguments.
 * One that fails returns a negative errno, and may leave a message with weft_set_error().
 */
#ifndef WEFT_CUSTOM_H
#define WEFT_CUSTOM_H

#include <weft/graph.h>
#include <weft/operators.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One use of the operator. */
struct weft_custom_call {
	size_t size;
	void *context;
	const struct weft_attribute *attributes; /* sorted by name */
	size_t nr_attributes;
	size_t nr_inputs, nr_outputs;
};

struct weft_custom_desc {
	size_t size;
	const char *name; /* "domain::Name" */
	const char *attributes; /* the names that it understands, separated by spaces; or NULL */
	struct weft_signature signature;
	void *context;

	/*
	 * Gives the outputs' types. An absent input has WEFT_ANY_DTYPE. It must not set up or run
	 * anything. With lower() it is optional, and checks what that built.
	 */
	int (*infer)(const struct weft_custom_call *call, const struct weft_type *inputs,
		     struct weft_type *outputs);

	/* Exactly one of the next two. */

	/* Builds @outputs from @inputs, which are NULL where absent, when a node is added. */
	int (*lower)(const struct weft_custom_call *call, struct weft_graph *graph,
		     struct weft_value *const *inputs, struct weft_value **outputs);

	/* A host stage. @types are the inputs', then the outputs'. Data is dense and row-major. */
	int (*compute)(const struct weft_custom_call *call, const struct weft_type *types,
		       const void *const *inputs, void *const *outputs);
};

/* Copies @desc, for the life of the process. -EEXIST if the name is taken. Thread-safe. */
int weft_custom_register(const struct weft_custom_desc *desc);

#ifdef __cplusplus
}
#endif

#endif
