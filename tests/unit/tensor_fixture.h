/* SPDX-License-Identifier: MIT */
/* The fixture "on", and short ways to make tensors and operations that its teardown releases. */
#ifndef WEFT_TESTS_TENSOR_FIXTURE_H
#define WEFT_TESTS_TENSOR_FIXTURE_H

#include <weft/weft.h>

#include "checks.h"
#include "support/encode.h"

#define FLOATS(...)          \
	((struct weft_type){ \
		WEFT_FLOAT32, ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ })), { __VA_ARGS__ } })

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
		MUST(nr_kept == ARRAY_SIZE(kept));                                \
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

#endif
