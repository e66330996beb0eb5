/* SPDX-License-Identifier: MIT */
/* Short ways to build graphs, make operations of them, and keep the events that they send. */
#ifndef WEFT_TESTS_GRAPH_FIXTURE_H
#define WEFT_TESTS_GRAPH_FIXTURE_H

#include <pthread.h>

#include "tensor_fixture.h"

#define ANY WEFT_DYNAMIC
#define ANYTHING ((struct weft_type){ WEFT_ANY_DTYPE, ANY })
#define SIZED(kind, ...) (&(struct kind){ sizeof(struct kind), __VA_ARGS__ })
#define MODEL(...) SIZED(weft_model_options, __VA_ARGS__)
#define LIST(type, ...) ((type[]){ __VA_ARGS__ }), ARRAY_SIZE(((type[]){ __VA_ARGS__ }))
#define VALUES(...) LIST(struct weft_value *, __VA_ARGS__)
#define TENSORS(...) LIST(struct weft_tensor *, __VA_ARGS__)
#define ATTRIBUTES(...) LIST(struct weft_attribute, __VA_ARGS__)
#define INT(name, value)                                 \
	{                                                \
		name, WEFT_ATTRIBUTE_INTS, 1, &(int64_t) \
		{                                        \
			value                            \
		}                                        \
	}
#define BODY(name, graph)                            \
	{                                            \
		name, WEFT_ATTRIBUTE_GRAPH, 1, graph \
	}
#define NODE(graph, op, name, ...) \
	add_node(graph, SIZED(weft_node_desc, op, name, VALUES(__VA_ARGS__)))
#define BIT(kind) WEFT_EVENT_BIT(WEFT_EVENT_##kind)

DEFINE_KEEP(graph)
DEFINE_KEEP(model)
DEFINE_KEEP(capture)
DEFINE_KEEP(listener)
DEFINE_KEEP(pool)

/* Nested in @parent, unless that is NULL. */
static inline struct weft_graph *graph_in(struct weft_graph *parent)
{
	struct weft_graph *graph;

	MUST(parent ? weft_graph_create_nested(parent, &graph) : weft_graph_create(&graph));
	return keep_graph(graph);
}

static inline struct weft_value *add_input(struct weft_graph *graph, struct weft_type type)
{
	const char name[] = { (char)('a' + weft_graph_nr_inputs(graph)), 0 };
	struct weft_value *value;

	MUST(weft_graph_add_input(graph, name, &type, &value));
	return value;
}

static inline struct weft_value *add_constant(struct weft_graph *graph, struct weft_type type,
					      const void *data)
{
	struct weft_value *value;

	MUST(weft_graph_add_constant(graph, &type, data, 0, &value));
	return value;
}

static inline struct weft_value *add_node(struct weft_graph *graph,
					  const struct weft_node_desc *desc)
{
	struct weft_value *outputs[4];

	MUST(weft_graph_add_node(graph, desc, outputs));
	return outputs[0];
}

static inline struct weft_graph *giving(struct weft_graph *graph, struct weft_value *const *values,
					size_t count)
{
	for (size_t i = 0; i < count; i++)
		MUST(weft_graph_add_output(graph, "out", values[i]));
	return graph;
}

static inline struct weft_model *model_of(struct weft_device *device, struct weft_graph *graph,
					  const struct weft_model_options *options)
{
	struct weft_model *model;

	MUST(weft_model_create(device, graph, options, &model));
	return keep_model(model);
}

static inline struct weft_operation *operation_of(struct weft_model *model)
{
	struct weft_operation *operation;

	MUST(weft_operation_create(model, &operation));
	return keep_operation(operation);
}

/* Sets up and prepares. The operation makes the outputs, unless they are given. */
static inline int bind_all(struct weft_operation *operation, struct weft_tensor *const *inputs,
			   size_t nr_inputs, struct weft_tensor *const *outputs, size_t nr_outputs)
{
	struct weft_type types[8];

	for (size_t i = 0; i < nr_inputs; i++)
		types[i] = *weft_tensor_type(inputs[i]);
	return weft_operation_setup(operation, types, nr_inputs) ?:
		       weft_operation_prepare(operation, SIZED(weft_arguments, inputs, nr_inputs,
							       outputs, nr_outputs));
}

#define BIND(operation, ...) bind_all(operation, TENSORS(__VA_ARGS__), NULL, 0)

static inline struct weft_tensor *output_of(struct weft_operation *operation, size_t index)
{
	struct weft_tensor *tensor;

	MUST(weft_operation_get_output(operation, index, &tensor));
	return keep_tensor(tensor);
}

static inline int run_once(struct weft_operation *operation)
{
	return weft_operation_run(operation, new_queue(weft_operation_device(operation)));
}

static inline struct weft_operation_info operation_info(const struct weft_operation *operation)
{
	struct weft_operation_info info = { .size = sizeof(info) };

	MUST(weft_operation_get_info(operation, &info));
	return info;
}

static inline struct weft_capture *capture_of(struct weft_operation *const *operations,
					      size_t count)
{
	struct weft_capture *capture;

	MUST(weft_capture_create(operations, count, &capture));
	return keep_capture(capture);
}

#define CAPTURE(...) capture_of(LIST(struct weft_operation *, __VA_ARGS__))

static inline bool holds(struct weft_tensor *tensor, const float *expected, size_t count)
{
	uint64_t bytes = 0;

	MUST(weft_type_bytes(weft_tensor_type(tensor), &bytes));
	return bytes == count * sizeof(float) && !memcmp(floats_of(tensor), expected, bytes);
}

#define HOLDS(tensor, ...) holds(tensor, LIST(float, __VA_ARGS__))

/* The events so far, as copies whose pointers are stale, and as text: "kind:node kind:node ". */
struct log {
	pthread_mutex_t lock;
	struct weft_listener *listener;
	struct weft_event events[256];
	size_t count;
	char text[8192];
	char message[256], operation[64]; /* of the latest that had one */
};

static inline void log_event(const struct weft_event *event, void *context)
{
	static const char *const names[] = {
		"inserted", "subgraph", "node",	  "kernel", "kernel-end", "node-end",
		"order",    "memory",	"start",  "waited", "before",	  "after",
		"tapped",   "finished", "failed", "span",   "defragment",
	};
	const char *detail = event->name ?: event->node ? event->node->id : NULL;
	struct log *log = context;

	pthread_mutex_lock(&log->lock);
	MUST(log->count == ARRAY_SIZE(log->events));
	log->events[log->count++] = *event;
	sprintf(strchr(log->text, 0), "%s%s%.20s ", names[event->kind], detail ? ":" : "",
		detail ?: "");
	if (event->message)
		snprintf(log->message, sizeof(log->message), "%s", event->message);
	if (event->operation)
		snprintf(log->operation, sizeof(log->operation), "%s", event->operation);
	pthread_mutex_unlock(&log->lock);
}

static inline struct weft_listener *listen_to(struct weft_graph *graph, uint64_t kinds,
					      weft_listener_fn *callback, void *context)
{
	struct weft_listener *listener;

	MUST(weft_graph_listen(graph, kinds, callback, context, &listener));
	return keep_listener(listener);
}

/* Logs outlive their tests, since a listener is released only with the fixture. */
static inline struct log *log_of(struct weft_graph *graph, uint64_t kinds)
{
	static struct log logs[8];
	static size_t count;
	struct log *log;

	MUST(count == ARRAY_SIZE(logs));
	log = &logs[count++];
	pthread_mutex_init(&log->lock, NULL);
	if (graph)
		log->listener = listen_to(graph, kinds, log_event, log);
	return log;
}

#endif
