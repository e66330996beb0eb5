// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* A job's dma_fence, which also carries its status and may outlive the job, file and device. */

#include <linux/module.h>

#include "fence.h"

int weft_fault_errno(u32 code)
{
	switch (code) {
	case WEFT_FAULT_NONE:
		return 0;
	case WEFT_FAULT_MALFORMED:
		return -EINVAL;
	case WEFT_FAULT_UNSUPPORTED:
		return -EOPNOTSUPP;
	case WEFT_FAULT_REGION:
		return -EFAULT;
	case WEFT_FAULT_INDEX:
		return -ERANGE;
	case WEFT_FAULT_TIMEOUT:
		return -ETIMEDOUT;
	case WEFT_FAULT_CANCELLED:
	case WEFT_FAULT_DEPENDENCY:
		return -ECANCELED;
	case WEFT_FAULT_NO_MEMORY:
		return -ENOMEM;
	case WEFT_FAULT_UNPLUGGED:
		return -ENODEV;
	default:
		return -EIO;
	}
}

static const char *weft_fence_driver_name(struct dma_fence *base)
{
	return KBUILD_MODNAME;
}

static const char *weft_fence_timeline_name(struct dma_fence *base)
{
	return "queue";
}

static void weft_fence_release(struct dma_fence *base)
{
	static_assert(offsetof(struct weft_fence, base) == 0);

	dma_fence_free(base);
	module_put(THIS_MODULE);
}

static const struct dma_fence_ops weft_fence_ops = {
	.use_64bit_seqno = true,
	.get_driver_name = weft_fence_driver_name,
	.get_timeline_name = weft_fence_timeline_name,
	.release = weft_fence_release,
};

/* Until this is called, a fence is plain memory from kmalloc(). From then on it must signal. */
void weft_fence_init(struct weft_fence *fence, u64 timeline, u64 seq)
{
	/* The caller has the device open, so the module is not on its way out. */
	__module_get(THIS_MODULE);
	spin_lock_init(&fence->lock);
	dma_fence_init(&fence->base, &weft_fence_ops, &fence->lock, timeline, seq);
}

/* Needs the device's lock, which tells lockdep that this is a signalling section. */
void weft_fence_signal(struct weft_fence *fence, const struct weft_status *job,
		       const struct weft_status *batch)
{
	unsigned long flags;

	spin_lock_irqsave(&fence->lock, flags);
	fence->job = *job;
	fence->batch = *batch;
	if (job->fault.code)
		dma_fence_set_error(&fence->base, weft_fault_errno(job->fault.code));
	dma_fence_signal_locked(&fence->base);
	spin_unlock_irqrestore(&fence->lock, flags);
}

/* For a fence that has signalled. */
struct weft_status weft_fence_status(struct weft_fence *fence, bool batch)
{
	struct weft_status status;
	unsigned long flags;

	spin_lock_irqsave(&fence->lock, flags);
	status = batch ? fence->batch : fence->job;
	spin_unlock_irqrestore(&fence->lock, flags);
	return status;
}
