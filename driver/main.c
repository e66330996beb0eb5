// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The module, and what it tells the DRM core about itself. */

#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include <drm/drm_accel.h>
#include <drm/drm_drv.h>
#include <drm/drm_gem.h>

#include "buffer.h"
#include "client.h"
#include "device.h"
#include "ioctl.h"
#include "link.h"

/* Cgroup ids and sequence numbers are kept in longs, and the heap is mapped whole. */
static_assert(IS_ENABLED(CONFIG_64BIT), "weft needs a 64-bit kernel");

static const struct drm_ioctl_desc weft_ioctls[] = {
	DRM_IOCTL_DEF_DRV(WEFT_QUERY, weft_query_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_BUFFER_CREATE, weft_buffer_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_BUFFER_MMAP_OFFSET, weft_buffer_mmap_offset_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_PROGRAM_CREATE, weft_program_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_PROGRAM_DESTROY, weft_program_destroy_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_CONTEXT_CREATE, weft_context_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_CONTEXT_DESTROY, weft_context_destroy_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_QUEUE_CREATE, weft_queue_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_QUEUE_DESTROY, weft_queue_destroy_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_SUBMIT, weft_submit_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_WAIT, weft_wait_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_ACK, weft_ack_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_CANCEL, weft_cancel_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_JOB_EXPORT, weft_job_export_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_WAIT_RESET, weft_wait_reset_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_BUFFER_USERPTR, weft_buffer_userptr_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_BUFFER_SEAL, weft_buffer_seal_ioctl, 0),
	DRM_IOCTL_DEF_DRV(WEFT_TENANT_SET, weft_tenant_set_ioctl, 0),
};

/*
 * Of the DRM core's ioctls, only those of a render node are served. The core lets an accel node
 * have the rest as well: flink, whose names are global and easy to guess, and GET_MAGIC, which
 * follows a pointer that only a primary node's file has. It goes by an ioctl's number alone.
 */
static bool weft_ioctl_is_served(unsigned int cmd)
{
	switch (_IOC_NR(cmd)) {
	case DRM_COMMAND_BASE ... DRM_COMMAND_END - 1:
	case _IOC_NR(DRM_IOCTL_VERSION):
	case _IOC_NR(DRM_IOCTL_GET_CAP):
	case _IOC_NR(DRM_IOCTL_GEM_CLOSE):
	case _IOC_NR(DRM_IOCTL_PRIME_HANDLE_TO_FD):
	case _IOC_NR(DRM_IOCTL_PRIME_FD_TO_HANDLE):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_CREATE):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_DESTROY):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_WAIT):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_RESET):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_SIGNAL):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_QUERY):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_TRANSFER):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_TIMELINE_SIGNAL):
	case _IOC_NR(DRM_IOCTL_SYNCOBJ_EVENTFD):
		return true;
	default:
		return false;
	}
}

/*
 * Tells a newer caller what this driver lacks. The core would ignore the end of a larger struct,
 * and answer an unknown number with EINVAL, which is also what a bad argument gets.
 */
static int weft_ioctl_check(unsigned int cmd, const void __user *args)
{
	unsigned int index = _IOC_NR(cmd) - DRM_COMMAND_BASE;
	size_t known;
	int zeroed;

	if (index >= DRM_COMMAND_END - DRM_COMMAND_BASE)
		return 0;
	if (index >= ARRAY_SIZE(weft_ioctls))
		return -ENOTTY;
	known = _IOC_SIZE(weft_ioctls[array_index_nospec(index, ARRAY_SIZE(weft_ioctls))].cmd);
	if (_IOC_SIZE(cmd) <= known)
		return 0;
	zeroed = check_zeroed_user(args + known, _IOC_SIZE(cmd) - known);
	return zeroed ? min(zeroed, 0) : -E2BIG;
}

/* All of these leave their arguments, and everything else, as they were if they fail. */
static bool weft_ioctl_makes_object(unsigned int cmd)
{
	switch (_IOC_NR(cmd)) {
	case _IOC_NR(DRM_IOCTL_PRIME_FD_TO_HANDLE):
	case _IOC_NR(DRM_IOCTL_WEFT_BUFFER_CREATE):
	case _IOC_NR(DRM_IOCTL_WEFT_BUFFER_USERPTR):
	case _IOC_NR(DRM_IOCTL_WEFT_PROGRAM_CREATE):
	case _IOC_NR(DRM_IOCTL_WEFT_CONTEXT_CREATE):
	case _IOC_NR(DRM_IOCTL_WEFT_QUEUE_CREATE):
		return true;
	default:
		return false;
	}
}

/*
 * Freeing lags behind the call that asks for it, since the firmware has to let go first. So a call
 * that runs out of something waits for that, holding nothing, and is tried once more.
 */
static long weft_ioctl_through(long (*core)(struct file *, unsigned int, unsigned long),
			       struct file *file, unsigned int cmd, unsigned long arg)
{
	struct drm_file *drm_file = file->private_data;
	long ret;

	if (_IOC_TYPE(cmd) != DRM_IOCTL_BASE)
		return -ENOTTY;
	if (!weft_ioctl_is_served(cmd))
		return -EOPNOTSUPP;
	ret = weft_ioctl_check(cmd, (const void __user *)arg) ?: core(file, cmd, arg);
	if ((ret != -ENOSPC && ret != -ENOMEM) || !weft_ioctl_makes_object(cmd))
		return ret;
	weft_device_drain(to_weft_device(drm_file->minor->dev));
	return core(file, cmd, arg);
}

static long weft_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return weft_ioctl_through(drm_ioctl, file, cmd, arg);
}

#ifdef CONFIG_COMPAT
static long weft_compat_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return weft_ioctl_through(drm_compat_ioctl, file, cmd, arg);
}
#else
#define weft_compat_ioctl NULL
#endif

/* DRM_ACCEL_FOPS, but for the ioctls. */
static const struct file_operations weft_fops = {
	.owner = THIS_MODULE,
	.open = accel_open,
	.release = drm_release,
	.unlocked_ioctl = weft_ioctl,
	.compat_ioctl = weft_compat_ioctl,
	.poll = drm_poll,
	.read = drm_read,
	.llseek = noop_llseek,
	.mmap = drm_gem_mmap,
	.show_fdinfo = drm_show_fdinfo,
	.fop_flags = FOP_UNSIGNED_OFFSET,
};

const struct drm_driver weft_drm_driver = {
	.driver_features =
		DRIVER_COMPUTE_ACCEL | DRIVER_GEM | DRIVER_SYNCOBJ | DRIVER_SYNCOBJ_TIMELINE,
	.open = weft_client_open,
	.postclose = weft_client_close,
	.show_fdinfo = weft_client_show_fdinfo,
	.prime_handle_to_fd = weft_prime_handle_to_fd,
	.prime_fd_to_handle = weft_prime_fd_to_handle,
	.gem_prime_import = weft_prime_import,
	.ioctls = weft_ioctls,
	.num_ioctls = ARRAY_SIZE(weft_ioctls),
	.fops = &weft_fops,
	.name = DRM_WEFT_NAME,
	.desc = "Weft accelerator",
	.major = DRM_WEFT_VERSION_MAJOR,
	.minor = DRM_WEFT_VERSION_MINOR,
};

static int __init weft_init(void)
{
	int err = weft_local_register();

	if (err)
		return err;
	err = weft_pci_register();
	if (err)
		weft_local_unregister();
	return err;
}
module_init(weft_init);

static void __exit weft_exit(void)
{
	weft_pci_unregister();
	weft_local_unregister();
}
module_exit(weft_exit);

MODULE_DESCRIPTION("DRM accel driver for Weft, a host's processors as an accelerator");
MODULE_LICENSE("Dual MIT/GPL");
