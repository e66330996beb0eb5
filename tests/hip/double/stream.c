// SPDX-License-Identifier: MIT
/* The double's streams, events and graphs: every call that queues work or waits for it. */
#include <stdlib.h>

#include "double.h"

struct ihipStream_t {
	bool open;
	bool captured;
	bool had_kernel;
	bool has_nodes; /* in this capture, its own or those that it waits for */
	uint64_t ancestors; /* a bit for each stream that it has followed in this capture */
};

struct ihipEvent_t {
	unsigned int flags;
	struct double_point point;
	uint64_t capture; /* in which it was last recorded, or 0 */
	struct double_op *mark; /* valid until the point is reached */
	uint64_t stamp;
	bool polled;
	bool has_nodes; /* of any capture */
};

/* A stream, its queue and its queue in a graph share an index. */
static struct ihipStream_t streams[DOUBLE_MAX_QUEUES];
static struct double_queue queues[DOUBLE_MAX_QUEUES];
static struct double_graph *capture;
static uint64_t nr_captures;

static uint32_t index_of(hipStream_t stream)
{
	if (!stream || !stream->open)
		double_abort("a stream is null or destroyed");
	return (uint32_t)(stream - streams);
}

static struct double_queue *queue_of(hipStream_t stream)
{
	uint32_t index = index_of(stream);

	return stream->captured ? &capture->queues[index] : &queues[index];
}

static struct double_point end_of(hipStream_t stream)
{
	return (struct double_point){ index_of(stream), queue_of(stream)->nr_queued };
}

bool double_is_capturing(void)
{
	return capture;
}

void double_synchronize(void)
{
	if (capture)
		double_abort("the GPU is synchronised during a capture");
	for (uint32_t i = 0; i < DOUBLE_MAX_QUEUES; i++)
		double_run_to(queues, (struct double_point){ i, queues[i].nr_queued }, true);
}

hipError_t hipDeviceSynchronize(void)
{
	DOUBLE_CALL(DOUBLE_FREES);
	double_synchronize();
	return hip_double.fault;
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned int flags)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	for (uint32_t i = 0; i < DOUBLE_MAX_QUEUES; i++) {
		if (streams[i].open)
			continue;
		streams[i] = (struct ihipStream_t){ .open = true };
		*stream = &streams[i];
		hip_double.nr_objects++;
		return hipSuccess;
	}
	return hipErrorOutOfMemory;
}

static void put_graph(struct double_graph *graph)
{
	hip_double.nr_objects--;
	if (--graph->nr_handles)
		return;
	if (graph->nr_pending)
		double_abort("a graph is destroyed before it has run");
	for (uint32_t i = 0; i < DOUBLE_MAX_QUEUES; i++) {
		for (struct double_op *op = graph->queues[i].first, *next; op; op = next) {
			next = op->next;
			free(op);
		}
	}
	free(graph);
}

static struct double_graph *end_capture(void)
{
	struct double_graph *graph = capture;

	capture = NULL;
	for (uint32_t i = 0; i < DOUBLE_MAX_QUEUES; i++) {
		streams[i].captured = streams[i].has_nodes = false;
		streams[i].ancestors = 0;
	}
	graph->nr_handles++;
	hip_double.nr_objects++;
	return graph;
}

hipError_t hipStreamDestroy(hipStream_t stream)
{
	DOUBLE_CALL(DOUBLE_FREES);
	if (capture && capture->origin == index_of(stream))
		put_graph(end_capture());
	double_run_to(queues, end_of(stream), true);
	stream->open = false;
	hip_double.nr_objects--;
	return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	if (stream->captured)
		double_abort("a stream is synchronised during its capture");
	double_run_to(queues, end_of(stream), true);
	return hip_double.fault;
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned int flags)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	*event = double_new(sizeof(**event));
	(*event)->flags = flags;
	hip_double.nr_objects++;
	return hipSuccess;
}

static bool is_pending(hipEvent_t event)
{
	return !event->capture && queues[event->point.queue].nr_run < event->point.count;
}

static void forget_record(hipEvent_t event)
{
	if (is_pending(event))
		event->mark->stamp = NULL;
}

hipError_t hipEventDestroy(hipEvent_t event)
{
	DOUBLE_CALL(DOUBLE_FREES);
	forget_record(event);
	free(event);
	hip_double.nr_objects--;
	return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	forget_record(event);
	if (stream->captured && !stream->has_nodes && event->has_nodes)
		double_abort("on ROCm, this event would keep the nodes of its last record");
	event->has_nodes |= stream->has_nodes;
	event->capture = stream->captured ? nr_captures : 0;
	event->mark = double_push(
		queue_of(stream),
		&(struct double_op){ .stamp = stream->captured ? NULL : &event->stamp }, NULL, 0);
	event->point = end_of(stream);
	event->polled = false;
	return hipSuccess;
}

/*
 * ROCm takes a stream that waits in a capture, unless it is the origin, for a child of the other,
 * and ends the capture by recursing through the children.
 */
static void adopt(uint32_t child, uint32_t parent)
{
	uint64_t ancestors = streams[parent].ancestors | 1ull << parent;

	if (ancestors >> child & 1)
		double_abort("streams wait for each other in a capture, which never ends on ROCm");
	for (uint32_t i = 0; i < DOUBLE_MAX_QUEUES; i++)
		if (i == child || streams[i].ancestors >> child & 1)
			streams[i].ancestors |= ancestors;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned int flags)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	if (event->capture ? !capture || event->capture != nr_captures : stream->captured)
		double_abort("a wait crosses the edge of a capture");
	stream->captured = event->capture;
	stream->has_nodes |= event->capture && event->has_nodes;
	if (stream->captured && index_of(stream) != capture->origin)
		adopt(index_of(stream), event->point.queue);
	double_push(queue_of(stream),
		    &(struct double_op){ .kind = DOUBLE_WAIT, .awaited = event->point }, NULL, 0);
	return hipSuccess;
}

static hipError_t reach(hipEvent_t event)
{
	if (event->capture)
		double_abort("the host waits for a captured event");
	double_run_to(queues, event->point, true);
	return hip_double.fault;
}

/* Work is never ready when first asked for. */
hipError_t hipEventQuery(hipEvent_t event)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	if (event->polled || !is_pending(event))
		return reach(event);
	event->polled = true;
	return hipErrorNotReady;
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	if (!(event->flags & hipEventBlockingSync))
		double_abort("waiting for this event would spin");
	return reach(event);
}

hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	if ((start->flags | stop->flags) & hipEventDisableTiming || !start->mark || !stop->mark)
		return hipErrorInvalidHandle;
	if (is_pending(start) || is_pending(stop))
		return hipErrorNotReady;
	*ms = (float)(stop->stamp - start->stamp) / 1e6f;
	return hipSuccess;
}

static hipError_t push_copy(hipStream_t stream, enum double_op_kind kind, void *to,
			    const void *from, size_t size)
{
	double_push(queue_of(stream),
		    &(struct double_op){ .kind = kind, .to = to, .from = from, .size = size }, NULL,
		    0);
	hip_double.nr_side_copies += kind != DOUBLE_COPY && !stream->had_kernel;
	return hipSuccess;
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void *from, size_t size, hipStream_t stream)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	return push_copy(stream, DOUBLE_UPLOAD, to, from, size);
}

hipError_t hipMemcpyDtoHAsync(void *to, hipDeviceptr_t from, size_t size, hipStream_t stream)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	return push_copy(stream, DOUBLE_DOWNLOAD, to, from, size);
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t size,
			      hipStream_t stream)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	return push_copy(stream, DOUBLE_COPY, to, from, size);
}

hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t size, hipStream_t stream)
{
	const struct double_op op = { .kind = DOUBLE_FILL, .to = to, .size = size, .value = value };

	DOUBLE_CALL(DOUBLE_WORKS);
	double_push(queue_of(stream), &op, NULL, 0);
	return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned int blocks, unsigned int grid_y,
				 unsigned int grid_z, unsigned int threads, unsigned int block_y,
				 unsigned int block_z, unsigned int shared, hipStream_t stream,
				 void **params, void **extra)
{
	const struct double_op op = {
		.kind = DOUBLE_KERNEL, .function = function, .blocks = blocks, .threads = threads
	};
	const struct double_kernel *kernel = function->kernel;

	DOUBLE_CALL(DOUBLE_WORKS);
	if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || shared || params ||
	    extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
	    extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE || extra[4] != HIP_LAUNCH_PARAM_END)
		double_abort("a launch is of a kind that the double lacks");
	if (*(size_t *)extra[3] != kernel->args_size)
		double_abort("a kernel takes %zu bytes, not %zu", kernel->args_size,
			     *(size_t *)extra[3]);
	/* ROCm counts a grid in threads, in 32 bits. */
	if (!blocks || !threads || threads > kernel->max_threads || threads % function->warp_size ||
	    (uint64_t)blocks * threads > UINT32_MAX)
		double_abort("cannot launch %u blocks of %u threads", blocks, threads);
	double_push(queue_of(stream), &op, extra[1], kernel->args_size);
	hip_double.nr_launches += !stream->captured;
	hip_double.nr_kernel_streams += !stream->had_kernel;
	stream->had_kernel = true;
	stream->has_nodes = stream->captured;
	return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	if (hip_double.version < 60000000)
		double_abort("this runtime cannot capture a module's launches");
	if (capture)
		return hipErrorStreamCaptureUnsupported;
	capture = double_new(sizeof(*capture));
	capture->origin = index_of(stream);
	nr_captures++;
	stream->captured = true;
	return hipSuccess;
}

/* Whether the origin waits for the end of every other stream. */
static bool is_joined(const struct double_graph *graph)
{
	uint64_t awaited[DOUBLE_MAX_QUEUES] = { 0 };

	for (const struct double_op *op = graph->queues[graph->origin].first; op; op = op->next)
		if (op->kind == DOUBLE_WAIT && op->awaited.count > awaited[op->awaited.queue])
			awaited[op->awaited.queue] = op->awaited.count;
	for (uint32_t i = 0; i < DOUBLE_MAX_QUEUES; i++)
		if (i != graph->origin && awaited[i] != graph->queues[i].nr_queued)
			return false;
	return true;
}

/* As on ROCm, a failure leaves the streams capturing until the origin is destroyed. */
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *out)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	if (!capture || capture->origin != index_of(stream))
		double_abort("a capture is ended on a stream that did not begin one");
	if (!is_joined(capture))
		return hipErrorStreamCaptureUnjoined;
	*out = (hipGraph_t)end_capture();
	return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *exec, hipGraph_t graph,
					unsigned long long flags)
{
	DOUBLE_CALL(DOUBLE_WORKS);
	((struct double_graph *)graph)->nr_handles++;
	hip_double.nr_objects++;
	hip_double.nr_graphs++;
	*exec = (hipGraphExec_t)graph;
	return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph)
{
	DOUBLE_CALL(DOUBLE_FREES);
	put_graph((struct double_graph *)graph);
	return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t exec)
{
	DOUBLE_CALL(DOUBLE_FREES);
	put_graph((struct double_graph *)exec);
	hip_double.nr_graphs--;
	return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t exec, hipStream_t stream)
{
	const struct double_op op = { .kind = DOUBLE_GRAPH, .graph = (struct double_graph *)exec };

	DOUBLE_CALL(DOUBLE_WORKS);
	op.graph->nr_pending++;
	double_push(queue_of(stream), &op, NULL, 0);
	hip_double.nr_graph_launches++;
	return hipSuccess;
}
