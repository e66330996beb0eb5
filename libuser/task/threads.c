// SPDX-License-Identifier: MIT
/* A task graph's threads, which run its host tasks and callbacks, and its release. */
#include "task/graph.h"

static bool is_busy(const struct weft_task_graph *graph)
{
	return graph->state == WEFT_GRAPH_RUNNING || graph->future.state == WEFT_FUTURE_SETTLED ||
	       graph->future.delivering;
}

static void *serve(void *context)
{
	struct weft_task_graph *graph = context;
	bool orphaned, last;

	pthread_mutex_lock(&graph->lock);
	while (!graph->released || is_busy(graph)) {
		struct weft_work *work = STAILQ_FIRST(&graph->work);

		if (!work) {
			pthread_cond_wait(&graph->wake, &graph->lock);
			continue;
		}
		STAILQ_REMOVE_HEAD(&graph->work, link);
		graph->nr_queued--;
		graph->nr_idle--;
		work->run(work);
		graph->nr_idle++;
	}
	pthread_cond_broadcast(&graph->wake);
	orphaned = graph->orphaned;
	last = !--graph->nr_idle;
	pthread_mutex_unlock(&graph->lock);

	if (orphaned)
		pthread_detach(pthread_self());
	if (orphaned && last)
		weft_task_graph_free(graph);
	return NULL;
}

int weft_task_graph_start_thread(struct weft_task_graph *graph)
{
	int err = weft_thread_start(&graph->schedule.threads[graph->nr_threads], "weft-task", serve,
				    graph);

	if (!err) {
		graph->nr_threads++;
		graph->nr_idle++;
	}
	return err;
}

void weft_task_graph_queue(struct weft_task_graph *graph, struct weft_work *work)
{
	STAILQ_INSERT_TAIL(&graph->work, work, link);
	if (++graph->nr_queued > graph->nr_idle && graph->nr_threads < graph->options.max_threads)
		weft_task_graph_start_thread(graph);
	pthread_cond_signal(&graph->wake);
}

void weft_task_graph_release(struct weft_task_graph *graph)
{
	bool orphaned;

	/* A fork may have caught its threads halfway through any change. */
	if (!graph || graph->forks != weft_forks())
		return;
	pthread_mutex_lock(&graph->lock);
	graph->released = true;
	graph->orphaned = orphaned = is_busy(graph);
	pthread_cond_broadcast(&graph->wake);
	pthread_mutex_unlock(&graph->lock);
	if (orphaned)
		return;
	for (size_t i = 0; i < graph->nr_threads; i++)
		pthread_join(graph->schedule.threads[i], NULL);
	weft_task_graph_free(graph);
}
