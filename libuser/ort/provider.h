/* SPDX-License-Identifier: MIT */
/*
 * Weft as a plug-in execution provider of ONNX Runtime.
 *
 * Inside, failures are negative errnos with a message, as in libweft. They become an OrtStatus only
 * on the way out.
 */
#ifndef WEFT_ORT_PROVIDER_H
#define WEFT_ORT_PROVIDER_H

#include <errno.h>
#include <search.h>
#include <stdbool.h>

#include <onnxruntime_c_api.h>
#include <weft/operation.h>

#define PROVIDER_NAME "WeftExecutionProvider"

extern const OrtApi *ort;

/* One for each session. */
struct provider {
	OrtEp ep;
	const OrtLogger *logger;
	struct weft_device *device;
	struct weft_model_options model_options;
	struct weft_queue_options queue_options;
};

/* provider.c */

int provider_create(const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **ep);
void provider_destroy(OrtEp *ep);

/* status.c */

/* Takes over @status, which may be NULL. */
int from_status(OrtStatus *status);
OrtStatus *to_status(int err);

static inline int no_memory(void)
{
	weft_set_error(0, "out of memory");
	return -ENOMEM;
}

/* Calls a function of the OrtApi. */
#define ORT(function, ...) from_status(ort->function(__VA_ARGS__))

/* reader.c */

/* What reading one graph of ONNX Runtime's needs. Its memory is all freed at once. */
struct reader {
	const OrtGraph *graph;
	struct block *blocks;
	struct hsearch_data names; /* of values, for the caller to fill */
	const OrtNode **nodes; /* in an order in which they can run */
	size_t nr_nodes;
	const char **domains;
	int64_t *opsets;
	size_t nr_opsets;
};

struct values {
	const OrtValueInfo **items; /* NULL for one that is left out */
	size_t count;
};

/* The names have room for all that the graph's nodes read and write. Close it even on failure. */
int reader_open(struct reader *reader, const OrtGraph *graph);
void reader_close(struct reader *reader);

/* Zeroed memory for an array, through @pointer. */
int reader_alloc(struct reader *reader, size_t count, size_t size, void *pointer);

/* Reads one of the API's lists, such as Node_GetInputs(), through its function that counts. */
#define READ_LIST(reader, kind, list, object, array, count)                           \
	({                                                                            \
		int err_ = ORT(kind##_GetNum##list, object, count);                   \
                                                                                      \
		err_ = err_ ?: reader_alloc(reader, *(count), sizeof(void *), array); \
		if (!err_ && *(count))                                                \
			err_ = ORT(kind##_Get##list, object, *(array), *(count));     \
		err_;                                                                 \
	})
#define READ_VALUES(reader, list, node, values) \
	READ_LIST(reader, Node, list, node, &(values)->items, &(values)->count)

/* Where the caller's word on a value is kept, which is NULL at first. */
int reader_find(struct reader *reader, const OrtValueInfo *value, void ***entry);

/* -ENOTSUP unless it is a tensor that Weft can have. */
int type_of_info(const OrtValueInfo *value, struct weft_type *type);
int type_of_value(const OrtValue *value, struct weft_type *type);

/* convert.c */

/* Copies the initialiser @value into @graph, or points at it. -ENOENT if it is not constant. */
int convert_constant(const OrtValueInfo *value, struct weft_graph *graph, uint32_t flags,
		     struct weft_value **result);

/* Adds @node to @graph, with a value for each of its inputs and room for one for each output. */
int convert_node(struct reader *reader, const OrtNode *node, struct weft_graph *graph,
		 struct weft_value *const *inputs, size_t nr_inputs, const struct values *wanted,
		 struct weft_value **outputs);

/* The whole of @from, with the inputs and outputs of the @fused node that stands for it. */
int convert_graph(const OrtGraph *from, const OrtNode *fused, struct weft_graph **graph);

/* partition.c */

int claim_nodes(const struct provider *provider, const OrtGraph *graph,
		OrtEpGraphSupportInfo *info);

/* compute.c */

int partition_create(const struct provider *provider, struct weft_graph *graph,
		     OrtNodeComputeInfo **info);
void partition_destroy(OrtNodeComputeInfo *info);

#endif
