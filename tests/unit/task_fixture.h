/* SPDX-License-Identifier: MIT */
/* Short ways to make the operations, tasks and endpoints that tests of tasks and channels need. */
#ifndef WEFT_TESTS_TASK_FIXTURE_H
#define WEFT_TESTS_TASK_FIXTURE_H

#include <semaphore.h>
#include <stdatomic.h>

#include <weft/task.h>

#include "checks.h"
#include "support/encode.h"

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define FLOATS(...)          \
	((struct weft_type){ \
		WEFT_FLOAT32, ARRAY_LENGTH(((int64_t[]){ __VA_ARGS__ })), { __VA_ARGS__ } })
#define ENDPOINT(...) \
	((struct weft_endpoint_desc){ sizeof(struct weft_endpoint_desc), __VA_ARGS__ })
#define PRODUCES .flags = WEFT_ENDPOINT_PRODUCER
#define TASK(...) (&(struct weft_task_desc){ sizeof(struct weft_task_desc), __VA_ARGS__ })
#define ON_DEVICE(operation) \
	.operations = (struct weft_operation *[]){ operation }, .nr_operations = 1

/* What the helpers below have made, which release_all() gives back. */
static struct {
	void *object;
	void (*release)(void *object);
} kept[4096];
static size_t nr_kept;

#define DEFINE_KEEP(kind)                                                         \
	static inline void release_##kind(void *object)                           \
	{                                                                         \
		weft_##kind##_release(object);                                    \
	}                                                                         \
	static inline struct weft_##kind *keep_##kind(struct weft_##kind *object) \
	{                                                                         \
		MUST(nr_kept == ARRAY_LENGTH(kept));                              \
		kept[nr_kept].object = object;                                    \
		kept[nr_kept++].release = release_##kind;                         \
		return object;                                                    \
	}

DEFINE_KEEP(device)
DEFINE_KEEP(buffer)
DEFINE_KEEP(queue)
DEFINE_KEEP(program)
DEFINE_KEEP(fence)
DEFINE_KEEP(tensor)
DEFINE_KEEP(operation)
DEFINE_KEEP(channel)
DEFINE_KEEP(endpoint)
DEFINE_KEEP(task_graph)

/* Oldest first, since each object must keep alive what it was made from. */
static inline void release_all(void)
{
	for (size_t i = 0; i < nr_kept; i++)
		kept[i].release(kept[i].object);
	memset(kept, 0, sizeof(kept));
	nr_kept = 0;
}

FIXTURE(on)
{
	struct weft_device *device;
};

FIXTURE_SETUP(on)
{
	self->device = keep_device(open_chosen());
}

FIXTURE_TEARDOWN(on)
{
	release_all();
	check_leaks();
}

static inline float *floats_of(struct weft_tensor *tensor)
{
	void *data;

	MUST(weft_tensor_map(tensor, &data));
	return data;
}

static inline struct weft_tensor *new_tensor(struct weft_device *device, struct weft_type type,
					     const void *data)
{
	struct weft_tensor *tensor;

	MUST(weft_tensor_create(device, &type, data, &tensor));
	return keep_tensor(tensor);
}

static inline struct weft_tensor *number(struct weft_device *device, float value)
{
	return new_tensor(device, FLOATS(1), &value);
}

static inline struct weft_queue *new_queue(struct weft_device *device)
{
	struct weft_queue *queue;

	MUST(weft_queue_create(device, NULL, &queue));
	return keep_queue(queue);
}

/* @out = @op(@a, @b), prepared. */
static inline struct weft_operation *binary(const char *op, struct weft_tensor *out,
					    struct weft_tensor *a, struct weft_tensor *b)
{
	const struct weft_type types[] = { *weft_tensor_type(a), *weft_tensor_type(b) };
	const struct weft_single_desc desc = { sizeof(desc), op, 2 };
	struct weft_tensor *inputs[] = { a, b };
	const struct weft_arguments arguments = { sizeof(arguments), inputs, 2, &out, 1 };
	struct weft_operation *operation;
	struct weft_region region;

	weft_tensor_get_region(out, &region);
	MUST(weft_operation_create_single(weft_buffer_device(region.buffer), &desc, &operation));
	MUST(weft_operation_setup(operation, types, 2));
	MUST(weft_operation_prepare(operation, &arguments));
	return keep_operation(operation);
}

/* Writes to @out, of one float, or fails with -ERANGE while *@index is not 0. */
static inline struct weft_operation *fallible(struct weft_device *device, struct weft_tensor *out,
					      int64_t **index)
{
	struct weft_tensor *indices =
		new_tensor(device, (struct weft_type){ WEFT_INT64, 1, { 1 } }, &(int64_t){ 7 });

	if (index)
		MUST(weft_tensor_map(indices, (void **)index));
	return binary("Gather", out, number(device, 1), indices);
}

/* The device is at work on @fence, which succeeds, until open_gate(). */
struct gate {
	struct weft_queue *queue;
	struct weft_fence *endless, *fence;
};

static inline struct weft_fence *submit_copies(struct weft_queue *queue, uint32_t repeats)
{
	struct weft_cmd_view out = DENSE(0, 0, WEFT_CMD_U8, repeats, 2048), in = out;
	struct weft_region region = { .size = 4096, .flags = WEFT_REGION_WRITE };
	struct weft_job job = { sizeof(job), NULL, &region, 1 };
	struct weft_program_desc desc = { sizeof(desc) };
	struct weft_fence *fence;
	struct encoder encoder;

	in.offset = 2048;
	out.strides[0] = in.strides[0] = 0;
	encoder_init(&encoder, 1);
	encode_copy(&encoder, out, in);
	desc.code = encoder.code;
	desc.code_size = encoder.size;
	MUST(weft_program_create(weft_queue_device(queue), &desc, &job.program));
	MUST(weft_buffer_create(weft_queue_device(queue), region.size, 0, &region.buffer));
	MUST(weft_queue_submit(queue, &job, 1, &fence));
	encoder_free(&encoder);
	keep_program(job.program);
	keep_buffer(region.buffer);
	return keep_fence(fence);
}

static inline struct gate closed_gate(struct weft_device *device)
{
	struct gate gate = { new_queue(device) };

	gate.endless = submit_copies(gate.queue, 1 << 28);
	gate.fence = submit_copies(gate.queue, 1);
	return gate;
}

static inline void open_gate(const struct gate *gate)
{
	MUST(weft_fence_cancel(gate->endless));
}

static inline struct weft_channel *new_channel(struct weft_type type)
{
	const struct weft_channel_desc desc = { sizeof(desc), type };
	struct weft_channel *channel;

	MUST(weft_channel_create(&desc, &channel));
	return keep_channel(channel);
}

static inline struct weft_channel *view_of(struct weft_channel *channel,
					   struct weft_channel_span span)
{
	struct weft_channel *view;

	MUST(weft_channel_create_view(channel, &span, &view));
	return keep_channel(view);
}

static inline int connect_all(const struct weft_endpoint_desc *descs, size_t count,
			      struct weft_endpoint **endpoints)
{
	int err = weft_channel_connect(descs, count, endpoints);

	for (size_t i = 0; i < count && !err; i++)
		keep_endpoint(endpoints[i]);
	return err;
}

#define CONNECT(endpoints, ...)                                   \
	connect_all((struct weft_endpoint_desc[]){ __VA_ARGS__ }, \
		    ARRAY_LENGTH(((struct weft_endpoint_desc[]){ __VA_ARGS__ })), endpoints)

static inline struct weft_endpoint_info about(const struct weft_endpoint *endpoint)
{
	struct weft_endpoint_info info = { .size = sizeof(info) };

	MUST(weft_endpoint_get_info(endpoint, &info));
	return info;
}

static inline struct weft_task_graph *new_graph(uint32_t flags)
{
	const struct weft_task_graph_options options = { sizeof(options), flags };
	struct weft_task_graph *graph;

	MUST(weft_task_graph_create(&options, &graph));
	return keep_task_graph(graph);
}

static inline struct weft_future *future_of(struct weft_task_graph *graph, const char *id)
{
	struct weft_future *future;

	MUST(weft_task_graph_get_future(graph, id, &future));
	return future;
}

static inline int status_of(struct weft_task_graph *graph, const char *id)
{
	return weft_future_wait(future_of(graph, id), WEFT_FOREVER);
}

static inline int run_graph(struct weft_task_graph *graph)
{
	MUST(weft_task_graph_reset(graph));
	MUST(weft_task_graph_execute(graph));
	return status_of(graph, NULL);
}

/* A host task that counts its runs, and does as it is told. */
struct probe {
	atomic_int nr_runs;
	int tick; /* when it last ran */
	int status;
	const char *message;
	bool blocks;
	sem_t started, go;
};

static inline int run_probe(void *context)
{
	static atomic_int clock;
	struct probe *probe = context;

	probe->nr_runs++;
	if (probe->blocks) {
		sem_post(&probe->started);
		sem_wait(&probe->go);
	}
	probe->tick = ++clock;
	return probe->message ? weft_set_error(probe->status, "%s", probe->message) : probe->status;
}

static inline void add_probe(struct weft_task_graph *graph, const char *id, struct probe *probe)
{
	sem_init(&probe->started, 0, 0);
	sem_init(&probe->go, 0, 0);
	MUST(weft_task_graph_add_task(graph, TASK(id, .run = run_probe, .context = probe)));
}

static inline void add_operation(struct weft_task_graph *graph, const char *id,
				 struct weft_operation *operation)
{
	MUST(weft_task_graph_add_task(graph, TASK(id, ON_DEVICE(operation))));
}

/* Edges between tasks with ids of one letter: "ab bc" has a before b, and b before c. */
static inline void add_edges(struct weft_task_graph *graph, const char *edges)
{
	for (; *edges; edges += edges[2] ? 3 : 2)
		MUST(weft_task_graph_add_dependency(graph, (char[]){ edges[1], 0 },
						    (char[]){ edges[0], 0 }));
}

#endif
