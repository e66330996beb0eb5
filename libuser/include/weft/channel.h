/* SPDX-License-Identifier: MIT */
/*
 * Channels, which join the producers and consumers of a tensor across tasks, devices and processes.
 *
 * A channel is a tensor's type, and a view is a box within a channel or within another view.
 * Connecting gives the root one buffer, and each party an endpoint on its part of that. Then, in
 * every run, each producer takes its turn, followed by the consumers of what it wrote:
 *
 *	on the host:	map, write or read, unmap, finish
 *	on a device:	acquire, launch operations that bind the endpoint's tensor, finish
 *
 * When all endpoints of a root have finished, its next run begins. A channel holds one frame, so
 * use two to have two in flight. <weft/task.h> takes the turns of tasks for them.
 *
 * Any thread may call anything here, but one at a time acquires or finishes a given endpoint.
 */
#ifndef WEFT_CHANNEL_H
#define WEFT_CHANNEL_H

#include <weft/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct weft_channel;
struct weft_endpoint;

struct weft_channel_desc {
	size_t size;
	struct weft_type type;
	/* Optional: memory for the buffer, valid until the endpoints and their tensors are gone. */
	void *data;
	uint64_t data_size;
};

int weft_channel_create(const struct weft_channel_desc *desc, struct weft_channel **channel);
void weft_channel_release(struct weft_channel *channel);

/* A box of elements, with a first index and a length for each axis. */
struct weft_channel_span {
	int64_t start[WEFT_MAX_RANK];
	int64_t dims[WEFT_MAX_RANK];
};

/* A view of part of @channel, which may itself be a view. -ERANGE if @span leaves it. */
int weft_channel_create_view(struct weft_channel *channel, const struct weft_channel_span *span,
			     struct weft_channel **view);

/* Where the elements of a tensor lie in a buffer. */
struct weft_channel_layout {
	struct weft_type type;
	uint64_t offset; /* bytes to the first */
	uint64_t strides[WEFT_MAX_RANK]; /* bytes from one to the next along each axis */
};

#define WEFT_ENDPOINT_PRODUCER (1u << 0) /* without it, a consumer */
/* It stands for another process, on an accel node; see weft_endpoint_export(). */
#define WEFT_ENDPOINT_REMOTE (1u << 1)
/*
 * Only reported: it has a tensor of its own, copied to or from the buffer in each run. That is for
 * a device that cannot reach the buffer, or a view that is not dense or not aligned to 16 bytes.
 */
#define WEFT_ENDPOINT_COPY (1u << 2)

struct weft_endpoint_info {
	size_t size;
	struct weft_channel_layout layout; /* of the endpoint's view */
	uint64_t buffer_size; /* the root's, with padding */
	uint32_t nr_writers; /* producers and consumers of the root and all its views */
	uint32_t nr_readers;
	uint32_t flags; /* WEFT_ENDPOINT_* */
	uint32_t reserved;
};

struct weft_endpoint_desc {
	size_t size;
	struct weft_channel *channel;
	struct weft_device *device; /* NULL for the host */
	uint32_t flags;
	uint32_t reserved;
	/*
	 * Each axis of the root is padded to a multiple of this many elements: 0 or a power of two.
	 * The largest that any endpoint states wins.
	 */
	uint32_t alignment[WEFT_MAX_RANK];
	/*
	 * Optional: may supply the root's buffer, by setting @region's buffer, offset and size. The
	 * library takes a reference of its own. A negative result fails the connection.
	 */
	int (*offer)(const struct weft_endpoint_info *info, struct weft_region *region,
		     void *context);
	/*
	 * Optional: called when the endpoint's turn has come, outside locks, by the thread that
	 * finished last. For a producer that is at the start of each run but the first. Consumers,
	 * or producers, that are connected together with the same @ready and @context are one
	 * party, which is called once, when the turns of all its endpoints have come.
	 */
	void (*ready)(void *context);
	void *context;
};

#define WEFT_MAX_ENDPOINTS 1024 /* in one call */

/*
 * Makes an endpoint for each of @descs, whose size is also their stride. They may be of several
 * channels, and all those of one root come in one call (-EISCONN). No two producers may overlap,
 * and each consumer must overlap one. All are checked first, and a failure changes nothing.
 *
 * A root's buffer is the first that is offered, by its producers in order and then by its
 * consumers. Otherwise it is the caller's memory (-ENOSPC if the padding does not fit), or else a
 * new buffer, on the device of the first remote endpoint or of the first that has a device.
 */
int weft_channel_connect(const struct weft_endpoint_desc *descs, size_t nr_descs,
			 struct weft_endpoint **endpoints);

struct weft_endpoint *weft_endpoint_retain(struct weft_endpoint *endpoint);
void weft_endpoint_release(struct weft_endpoint *endpoint);
int weft_endpoint_get_info(const struct weft_endpoint *endpoint, struct weft_endpoint_info *info);

/*
 * Mapping, acquiring and finishing need the endpoint's turn:
 *   -EAGAIN  a producer of what this consumer reads has not finished
 *   -EBUSY   the endpoint has finished this run, and another has not
 *   -EPIPE   from mapping and acquiring only: such a producer failed
 */

/*
 * For an endpoint on the host: the first element of @span, or of the whole view if that is NULL,
 * with the layout's strides. It waits for the fences that the other side finished with. -ERANGE if
 * @span leaves the view. Maps may nest, and an unmap with none open fails with -EINVAL.
 */
int weft_endpoint_map(struct weft_endpoint *endpoint, const struct weft_channel_span *span,
		      void **data);
int weft_endpoint_unmap(struct weft_endpoint *endpoint);

/*
 * What operations bind, for as long as the endpoint lives; it is not a new reference. NULL for an
 * endpoint on the host, or a remote one.
 */
struct weft_tensor *weft_endpoint_tensor(const struct weft_endpoint *endpoint);

/*
 * For an endpoint on a device: a new reference to a fence that its jobs must wait for, or NULL if
 * there is none; a remote endpoint always gets one. The call itself waits only to make a copy, or
 * for the fence of a device that cannot share it.
 */
int weft_endpoint_acquire(struct weft_endpoint *endpoint, struct weft_fence **fence);

/*
 * Ends the endpoint's writing or reading in this run, or says that @fence, if not NULL, will.
 * Should a producer's fence fail, so do its consumers. -EINVAL while a map is open. A producer
 * with a copy waits for the fence.
 */
int weft_endpoint_finish(struct weft_endpoint *endpoint, struct weft_fence *fence);

/*
 * Gives up this run, in turn or not, and closes all maps. A producer's consumers then get -EPIPE.
 * It does nothing to an endpoint that has finished.
 */
void weft_endpoint_abort(struct weft_endpoint *endpoint);

/*
 * Between two processes, each connects a remote endpoint that stands for the other. One exports
 * its endpoint once, as a dma-buf, which it then closes, and a layout. The other imports those as a
 * channel; the layout is checked, and so are alignments against it. In each run, a process acquires
 * its remote endpoint and sends the fence with weft_fence_export(), and the other imports that
 * fence and finishes its own remote endpoint with it: first the producer's, then the consumer's.
 *
 * The dma-buf gives access to the whole buffer, not only the view.
 */
int weft_endpoint_export(struct weft_endpoint *endpoint, struct weft_channel_layout *layout,
			 int *fd);
int weft_channel_import(struct weft_device *device, const struct weft_channel_layout *layout,
			int fd, struct weft_channel **channel);

#ifdef __cplusplus
}
#endif

#endif
