/* SPDX-License-Identifier: MIT */
/* What channels and endpoints are. */
#ifndef WEFT_TASK_CHANNEL_H
#define WEFT_TASK_CHANNEL_H

#include <weft/channel.h>

#include "base/arena.h"
#include "device/ref.h"
#include "device/thread.h"

/* Only @connected ever changes. */
struct weft_channel {
	atomic_size_t refs;
	struct weft_channel *root; /* itself, or a reference */
	struct weft_type type;
	int64_t start[WEFT_MAX_RANK]; /* within the root */

	/* A root's. */
	atomic_bool connected;
	void *data;
	uint64_t data_size;
	struct weft_buffer *imported;
	struct weft_channel_layout imported_layout;
};

/* A root once it is connected: its memory, its endpoints, and how far their run has come. */
struct weft_wire {
	struct weft_channel *root;
	struct weft_channel_layout layout; /* from @buffer's start, or from @data */
	uint64_t size;
	struct weft_buffer *buffer;
	char *data; /* in place of a buffer */
	struct weft_endpoint **endpoints; /* producers first */
	size_t nr_endpoints;
	size_t nr_writers;
	size_t nr_finished;
	bool claimed; /* we set the root's @connected */
};

/* Endpoints that are called as one. */
struct weft_party {
	size_t nr_endpoints;
	size_t nr_ready;
	size_t nr_due; /* calls */
	bool calling;
};

struct weft_endpoint {
	struct weft_connection *connection;
	struct weft_endpoint_desc desc; /* holds its device; the channel only while connecting */
	struct weft_wire *wire;
	struct weft_party *party;
	struct weft_channel_layout layout;
	struct weft_endpoint **peers; /* of the other role, that overlap it */
	size_t nr_peers;

	struct weft_buffer *buffer; /* the wire's memory as its device has it, or else its copy */
	struct weft_tensor *tensor;
	bool copies;

	/* For acquiring. */
	struct weft_fence **waits; /* room for one of each peer */
	struct weft_queue *queue;
	struct weft_program *empty;

	/* Under the connection's lock. */
	size_t nr_awaited; /* a consumer's producers that have not finished */
	size_t nr_maps;
	bool finished;
	bool aborted;
	bool ready; /* counted by its party */
	struct weft_fence *fence; /* that it last finished with */
};

/* All that one weft_channel_connect() made. A reference to an endpoint is one to this. */
struct weft_connection {
	atomic_size_t refs;
	struct weft_scope scope;
	unsigned int forks;
	pthread_mutex_t lock;
	struct weft_endpoint *endpoints;
	size_t nr_endpoints;
	struct weft_wire *wires;
	size_t nr_wires;
};

static inline bool weft_endpoint_produces(const struct weft_endpoint *endpoint)
{
	return endpoint->desc.flags & WEFT_ENDPOINT_PRODUCER;
}

/* -EINVAL while a map is open. */
int weft_endpoint_check_unmapped(const struct weft_endpoint *endpoint);

/* -ERANGE unless @span lies within a tensor of @type. */
int weft_channel_check_span(const struct weft_channel_span *span, const struct weft_type *type);

/* The offset of the element at @index. */
uint64_t weft_layout_offset(const struct weft_channel_layout *layout, const int64_t *index);
/* A row-major layout of @type, inside a tensor with the axes of @padded. */
struct weft_channel_layout weft_layout_padded(const struct weft_type *type,
					      const struct weft_type *padded);
bool weft_layout_is_dense(const struct weft_channel_layout *layout);
/* Copies elements between two layouts of one type. */
void weft_layout_copy(char *to, const struct weft_channel_layout *to_layout, const char *from,
		      const struct weft_channel_layout *from_layout);

/* Chooses the wire's memory, and gives each of its endpoints on a device a way to that. */
int weft_wire_place(struct weft_wire *wire, struct weft_arena *arena);
/* The address that the wire's offsets count from. */
int weft_wire_map(const struct weft_wire *wire, char **base);

#endif
