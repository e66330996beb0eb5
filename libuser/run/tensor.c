// SPDX-License-Identifier: MIT
/* Tensors. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "run/tensor.h"
#include "weft_cmd.h"

int weft_region_check(const struct weft_buffer *buffer, uint64_t offset, uint64_t size,
		      const char *what)
{
	uint64_t available = weft_buffer_size(buffer);

	if (offset % WEFT_CMD_REGION_ALIGN)
		return weft_fail(-EINVAL, "%s has offset %" PRIu64 ", which is no multiple of %d",
				 what, offset, WEFT_CMD_REGION_ALIGN);
	if (offset > available || size > available - offset)
		return weft_fail(-EINVAL,
				 "%s needs %" PRIu64 " bytes from offset %" PRIu64
				 ", but its buffer has only %" PRIu64,
				 what, size, offset, available);
	return 0;
}

int weft_tensor_wrap(struct weft_buffer *buffer, uint64_t offset, const struct weft_type *type,
		     struct weft_tensor **tensor)
{
	struct weft_tensor *new;
	uint64_t bytes = 0;
	int err = weft_type_bytes(type, &bytes);

	if (!err)
		err = weft_region_check(buffer, offset, bytes, "the tensor");
	if (err)
		return err;
	new = malloc(sizeof(*new));
	if (!new)
		return weft_no_memory();
	*new = (struct weft_tensor){ 1, *type, { weft_buffer_retain(buffer), offset, bytes } };
	*tensor = new;
	return 0;
}

int weft_tensor_create(struct weft_device *device, const struct weft_type *type, const void *data,
		       struct weft_tensor **tensor)
{
	struct weft_buffer *buffer = NULL;
	void *memory = NULL;
	uint64_t bytes = 0;
	int err = weft_type_bytes(type, &bytes);

	if (!err)
		err = weft_buffer_create(device, bytes, 0, &buffer);
	if (!err && data && bytes)
		err = weft_buffer_map(buffer, &memory);
	if (memory)
		memcpy(memory, data, bytes);
	if (!err)
		err = weft_tensor_wrap(buffer, 0, type, tensor);
	weft_buffer_release(buffer);
	return err;
}

struct weft_tensor *weft_tensor_retain(struct weft_tensor *tensor)
{
	if (tensor)
		tensor->references++;
	return tensor;
}

void weft_tensor_release(struct weft_tensor *tensor)
{
	if (!tensor || --tensor->references)
		return;
	if (tensor->lease)
		weft_lease_end(tensor->lease);
	weft_buffer_release(tensor->region.buffer);
	free(tensor);
}

struct weft_tensor *weft_tensor_pin(struct weft_tensor *tensor)
{
	if (tensor && tensor->lease)
		weft_lease_add_pins(tensor->lease, 1);
	return weft_tensor_retain(tensor);
}

void weft_tensor_unpin(struct weft_tensor *tensor)
{
	if (tensor && tensor->lease)
		weft_lease_add_pins(tensor->lease, -1);
	weft_tensor_release(tensor);
}

const void *weft_tensor_peek(const struct weft_tensor *tensor)
{
	void *memory;

	if (weft_buffer_map(tensor->region.buffer, &memory))
		return NULL;
	return (char *)memory + tensor->region.offset;
}

const struct weft_type *weft_tensor_type(const struct weft_tensor *tensor)
{
	return &tensor->type;
}

void weft_tensor_get_region(struct weft_tensor *tensor, struct weft_region *region)
{
	if (tensor->lease)
		weft_lease_set_mapped(tensor->lease, true);
	*region = tensor->region;
}

int weft_tensor_map(struct weft_tensor *tensor, void **data)
{
	struct weft_region region;
	void *memory;
	int err = weft_buffer_map(tensor->region.buffer, &memory);

	if (err)
		return err;
	weft_tensor_get_region(tensor, &region);
	*data = (char *)memory + region.offset;
	return 0;
}

int weft_tensor_read(struct weft_tensor *tensor, void *data)
{
	void *memory;
	int err = weft_buffer_map(tensor->region.buffer, &memory);

	if (err)
		return err;
	weft_tensor_pin(tensor);
	memory = (char *)memory + tensor->region.offset;
	if (tensor->region.size && memory != data)
		memcpy(data, memory, tensor->region.size);
	/* A device that was unplugged meanwhile has given zeros. */
	err = weft_buffer_map(tensor->region.buffer, &memory);
	weft_tensor_unpin(tensor);
	return err;
}

void weft_tensor_unmap(struct weft_tensor *tensor)
{
	if (tensor->lease)
		weft_lease_set_mapped(tensor->lease, false);
}
