// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Reading a struct drm_weft_array, whose elements may be newer and larger than the driver's. */

#include <linux/slab.h>
#include <linux/uaccess.h>

#include "ioctl.h"

#define WEFT_ARRAY_MAX_STRIDE 4096

/*
 * Returns the elements, @size bytes apart, for kvfree(); NULL if there are none. No struct has
 * grown yet, so @size is also the smallest stride that a caller may have.
 */
void *weft_array_copy(const struct drm_weft_array *array, size_t size, u32 max_count)
{
	const void __user *source = u64_to_user_ptr(array->pointer);
	void *elements;
	int err = 0;

	if (!array->count)
		return NULL;
	if (array->count > max_count || array->stride < size ||
	    array->stride > WEFT_ARRAY_MAX_STRIDE)
		return ERR_PTR(-EINVAL);

	elements = kvmalloc_array(array->count, size, GFP_KERNEL_ACCOUNT);
	if (!elements)
		return ERR_PTR(-ENOMEM);

	if (array->stride == size)
		err = copy_from_user(elements, source, array->count * size) ? -EFAULT : 0;
	else
		for (size_t i = 0; !err && i < array->count; i++)
			err = copy_struct_from_user(elements + i * size, size,
						    source + i * array->stride, array->stride);
	if (err) {
		kvfree(elements);
		return ERR_PTR(err);
	}
	return elements;
}
