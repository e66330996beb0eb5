// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The arguments that several ioctls share: arrays and deadlines. */

#include <linux/overflow.h>
#include <linux/time_namespace.h>
#include <linux/uaccess.h>

#include <drm/drm_utils.h>

#include "ioctl.h"

#define WEFT_ARRAY_MAX_STRIDE 4096

/*
 * Elements may be newer and larger than the driver's. No struct has grown yet, so the driver's size
 * is also the smallest stride that a caller may have.
 */
int weft_array_read_one(const struct drm_weft_array *array, u32 index, void *element, size_t size)
{
	u64 address = array->pointer + (u64)index * array->stride;

	if (array->stride < size || array->stride > WEFT_ARRAY_MAX_STRIDE)
		return -EINVAL;
	return copy_struct_from_user(element, size, u64_to_user_ptr(address), array->stride);
}

/* Stores all elements, @size bytes apart. The caller has checked their count. */
int weft_array_read(const struct drm_weft_array *array, void *elements, size_t size)
{
	int err = 0;

	if (array->count && array->stride == size) {
		if (copy_from_user(elements, u64_to_user_ptr(array->pointer), array->count * size))
			return -EFAULT;
		return 0;
	}
	for (u32 i = 0; !err && i < array->count; i++)
		err = weft_array_read_one(array, i, elements + i * size, size);
	return err;
}

/* The time until a deadline by the caller's clock, which in a container may not be the kernel's. */
long weft_deadline_jiffies(s64 deadline_ns)
{
	struct timespec64 offset = {};

	if (deadline_ns <= 0)
		return 0;
	timens_add_monotonic(&offset);
	if (check_sub_overflow(deadline_ns, timespec64_to_ns(&offset), &deadline_ns))
		deadline_ns = S64_MAX;
	return drm_timeout_abs_to_jiffies(deadline_ns);
}
