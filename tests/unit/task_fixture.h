/* SPDX-License-Identifier: MIT */
/* Short ways to make channels, endpoints and task graphs. */
#ifndef WEFT_TESTS_TASK_FIXTURE_H
#define WEFT_TESTS_TASK_FIXTURE_H

#include <semaphore.h>
#include <stdatomic.h>

#include "tensor_fixture.h"

#define ENDPOINT(...) \
	((struct weft_endpoint_desc){ sizeof(struct weft_endpoint_desc), __VA_ARGS__ })
#define PRODUCES .flags = WEFT_ENDPOINT_PRODUCER
#define TASK(...) (&(struct weft_task_desc){ sizeof(struct weft_task_desc), __VA_ARGS__ })
#define ON_DEVICE(operation) \
	.operations = (struct weft_operation *[]){ operation }, .nr_operations = 1

DEFINE_KEEP(channel)
DEFINE_KEEP(endpoint)
DEFINE_KEEP(task_graph)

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
		    ARRAY_SIZE(((struct weft_endpoint_desc[]){ __VA_ARGS__ })), endpoints)

static inline struct weft_endpoint_info about(const struct weft_endpoint *endpoint)
{
	struct weft_endpoint_info info = { .size = sizeof(info) };

	MUST(weft_endpoint_get_info(endpoint, &info));
	return info;
}

static inline struct weft_task_graph *new_task_graph(uint32_t flags)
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
