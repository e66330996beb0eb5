// SPDX-License-Identifier: MIT
/* The first and last events of a run, and the spans of the host's calls. */
#include <stdlib.h>

#include "run/watch.h"

struct weft_hook {
	struct weft_hook *next;
	void (*callback)(void *context);
	void *context;
};

static void tell(struct weft_run *run, struct weft_event event)
{
	event.graph = run->graph;
	event.operation = run->id;
	event.device = run->device;
	event.run = run->number;
	weft_hub_send(run->graph->hub, &event, run);
}

void weft_run_begin(struct weft_run *run, uint32_t flags)
{
	static _Atomic uint64_t last_number;

	run->number = weft_anyone_listens() ? ++last_number : 0;
	if (run->number)
		tell(run, (struct weft_event){ .kind = WEFT_EVENT_RUN_STARTING,
					       .flags = flags,
					       .version = run->graph->hub->version });
}

int weft_event_after_dispatch(const struct weft_event *event, void (*callback)(void *context),
			      void *context)
{
	struct weft_run *run = weft_event_sender(event, WEFT_EVENT_BIT(WEFT_EVENT_RUN_STARTING));
	struct weft_hook **link;

	if (!run)
		return -EINVAL;
	if (!callback)
		return weft_fail(-EINVAL, "the callback is NULL");
	for (link = &run->hooks; *link;)
		link = &(*link)->next;
	*link = malloc(sizeof(**link));
	if (!*link)
		return weft_no_memory();
	**link = (struct weft_hook){ NULL, callback, context };
	return 0;
}

void weft_run_dispatched(struct weft_run *run)
{
	char message[WEFT_MESSAGE_SIZE];

	if (!run->hooks)
		return;
	weft_save_error(message);
	for (struct weft_hook *hook; (hook = run->hooks); free(hook)) {
		run->hooks = hook->next;
		hook->callback(hook->context);
	}
	weft_set_error(0, "%s", message);
}

int weft_run_end(struct weft_run *run, int status)
{
	if (!run->number)
		return status;
	weft_run_dispatched(run);
	tell(run, (struct weft_event){
			  .kind = status ? WEFT_EVENT_RUN_FAILED : WEFT_EVENT_RUN_FINISHED,
			  .flags = status ? 0 : run->flags,
			  .status = status,
		  });
	return status;
}

uint64_t weft_span_begin(const struct weft_graph *graph)
{
	return weft_hub_wants(graph->hub, WEFT_EVENT_BIT(WEFT_EVENT_HOST_SPAN)) ? weft_now_ns() : 0;
}

int weft_span_end(struct weft_graph *graph, const char *id, const char *name, uint64_t start_ns,
		  int status)
{
	if (start_ns)
		weft_hub_send(graph->hub,
			      &(struct weft_event){ .kind = WEFT_EVENT_HOST_SPAN,
						    .graph = graph,
						    .operation = id,
						    .name = name,
						    .time = { start_ns, weft_now_ns() } },
			      NULL);
	return status;
}
