// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The local link: the firmware is a process of this kernel, which attaches through a control node.
 *
 * Each link file has a platform device, so that its accel device has a parent and is bound and
 * unbound like any other.
 */

#include <linux/anon_inodes.h>
#include <linux/capability.h>
#include <linux/dma-mapping.h>
#include <linux/eventfd.h>
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/poll.h>

#include <drm/drm_file.h>

#include "device.h"
#include "link.h"
#include "window.h"

/**
 * struct weft_local - a link file
 * @link: the common part
 * @window: its memory
 * @doorbell: wakes the firmware
 * @register_lock: protects @pdev
 * @pdev: the parent of the accel device, once that has been registered
 * @probed: the accel device's minor number, or why the last probe failed
 * @bind_lock: protects @wdev. Fences are signalled under it.
 * @wdev: the device, while @pdev is bound
 * @readers: woken for @event, which its lock protects
 * @event: the one that has not been read, if it has a reason
 */
struct weft_local {
	struct weft_link link;
	struct weft_window window;
	struct eventfd_ctx *doorbell;
	struct mutex register_lock; /* see above */
	struct platform_device *pdev;
	int probed;
	struct mutex bind_lock; /* see above */
	struct weft_device *wdev;
	wait_queue_head_t readers;
	struct weft_local_event event;
};

static struct weft_local *to_weft_local(struct weft_link *link)
{
	return container_of(link, struct weft_local, link);
}

static struct weft_local *weft_file_local(struct file *file)
{
	return container_of(file->private_data, struct weft_local, window);
}

static void weft_local_ring_doorbell(struct weft_link *link)
{
	eventfd_signal(to_weft_local(link)->doorbell);
}

static void weft_local_grant(struct weft_link *link)
{
	struct weft_local *local = to_weft_local(link);

	weft_window_grant(&local->window, local->wdev);
}

static void weft_local_revoke(struct weft_link *link)
{
	weft_window_revoke(&to_weft_local(link)->window);
}

static void weft_local_invalidate(struct weft_link *link, u64 address, u64 size)
{
	weft_window_invalidate(&to_weft_local(link)->window, address, size);
}

static void weft_local_report(struct weft_link *link, u32 generation, enum weft_local_reason reason)
{
	struct weft_local *local = to_weft_local(link);

	spin_lock_irq(&local->readers.lock);
	local->event = (struct weft_local_event){ .generation = generation, .reason = reason };
	spin_unlock_irq(&local->readers.lock);
	wake_up_poll(&local->readers, EPOLLIN | EPOLLRDNORM);
}

static const struct weft_link_ops weft_local_ops = {
	.ring_doorbell = weft_local_ring_doorbell,
	.grant = weft_local_grant,
	.revoke = weft_local_revoke,
	.invalidate = weft_local_invalidate,
	.report = weft_local_report,
};

static void weft_local_set_device(struct weft_local *local, struct weft_device *wdev)
{
	guard(mutex)(&local->bind_lock);
	local->wdev = wdev;
}

/* Returns the accel device's minor number. */
static int weft_local_bind(struct weft_local *local, struct device *parent)
{
	struct weft_device *wdev;
	int err;

	/* The engine is the processor, which reaches all memory in pieces of any size. */
	err = dma_coerce_mask_and_coherent(parent, DMA_BIT_MASK(64));
	if (err)
		return err;
	dma_set_max_seg_size(parent, UINT_MAX);

	wdev = weft_device_create(parent, &local->link);
	if (IS_ERR(wdev))
		return PTR_ERR(wdev);
	weft_local_set_device(local, wdev);
	err = weft_device_register(wdev);
	if (err) {
		weft_local_set_device(local, NULL);
		return err;
	}
	return wdev->drm.accel->index;
}

static int weft_local_probe(struct platform_device *pdev)
{
	struct weft_local **local = dev_get_platdata(&pdev->dev);
	int ret;

	/* With driver_override, any device can end up here. */
	if (strcmp(pdev->name, KBUILD_MODNAME) || !local)
		return -ENODEV;
	ret = weft_local_bind(*local, &pdev->dev);
	WRITE_ONCE((*local)->probed, ret);
	return min(ret, 0);
}

static void weft_local_remove(struct platform_device *pdev)
{
	struct weft_local **local = dev_get_platdata(&pdev->dev);

	weft_device_unplug((*local)->wdev);
	weft_local_set_device(*local, NULL);
}

static struct platform_driver weft_local_driver = {
	.driver.name = KBUILD_MODNAME,
	.driver.probe_type = PROBE_FORCE_SYNCHRONOUS,
	.probe = weft_local_probe,
	.remove = weft_local_remove,
};

static int weft_local_register_ioctl(struct weft_local *local,
				     struct weft_local_register __user *user)
{
	struct platform_device *pdev;
	u32 flags;
	int ret;

	if (get_user(flags, &user->flags))
		return -EFAULT;
	if (flags)
		return -EINVAL;

	guard(mutex)(&local->register_lock);
	if (local->pdev)
		return -EBUSY;
	local->probed = -ENODEV;
	pdev = platform_device_register_data(NULL, KBUILD_MODNAME, PLATFORM_DEVID_AUTO, &local,
					     sizeof(local));
	if (IS_ERR(pdev))
		return PTR_ERR(pdev);

	ret = READ_ONCE(local->probed);
	if (ret >= 0)
		ret = put_user(ret, &user->minor);
	if (ret)
		platform_device_unregister(pdev);
	else
		local->pdev = pdev;
	return ret;
}

/* The firmware's own thread does the work, which saves waking another. */
static void weft_local_interrupt(struct weft_local *local)
{
	bool cookie = dma_fence_begin_signalling();

	mutex_lock(&local->bind_lock);
	if (local->wdev)
		weft_device_service(local->wdev);
	mutex_unlock(&local->bind_lock);
	dma_fence_end_signalling(cookie);
}

static long weft_local_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	switch (cmd) {
	case WEFT_LOCAL_INTERRUPT:
		if (arg)
			return -EINVAL;
		weft_local_interrupt(weft_file_local(file));
		return 0;
	case WEFT_LOCAL_REGISTER:
		return weft_local_register_ioctl(weft_file_local(file), (void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static ssize_t weft_local_read(struct file *file, char __user *to, size_t size, loff_t *position)
{
	struct weft_local *local = weft_file_local(file);
	struct weft_local_event event;

	if (size < sizeof(event))
		return -EINVAL;
	spin_lock_irq(&local->readers.lock);
	event = local->event;
	local->event.reason = 0;
	spin_unlock_irq(&local->readers.lock);

	if (!event.reason)
		return -EAGAIN;
	return copy_to_user(to, &event, sizeof(event)) ? -EFAULT : sizeof(event);
}

static __poll_t weft_local_poll(struct file *file, struct poll_table_struct *table)
{
	struct weft_local *local = weft_file_local(file);
	bool ready;

	poll_wait(file, &local->readers, table);
	spin_lock_irq(&local->readers.lock);
	ready = local->event.reason;
	spin_unlock_irq(&local->readers.lock);
	return ready ? EPOLLIN | EPOLLRDNORM : 0;
}

static void weft_local_free(struct weft_local *local)
{
	weft_window_fini(&local->window);
	if (!IS_ERR(local->doorbell))
		eventfd_ctx_put(local->doorbell);
	mutex_destroy(&local->bind_lock);
	mutex_destroy(&local->register_lock);
	kfree(local);
}

static int weft_local_release(struct inode *inode, struct file *file)
{
	struct weft_local *local = weft_file_local(file);

	platform_device_unregister(local->pdev);
	weft_local_free(local);
	return 0;
}

static const struct file_operations weft_local_fops = {
	.owner = THIS_MODULE,
	.release = weft_local_release,
	.unlocked_ioctl = weft_local_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.read = weft_local_read,
	.poll = weft_local_poll,
	.mmap = weft_window_mmap,
};

static struct file *weft_local_create(const struct weft_control_attach *args)
{
	struct weft_local *local = kzalloc(sizeof(*local), GFP_KERNEL_ACCOUNT);
	struct file *file;
	int err;

	if (!local)
		return ERR_PTR(-ENOMEM);
	mutex_init(&local->register_lock);
	mutex_init(&local->bind_lock);
	init_waitqueue_head(&local->readers);
	local->doorbell = eventfd_ctx_fdget(args->doorbell);
	err = PTR_ERR_OR_ZERO(local->doorbell) ?: weft_window_init(&local->window, args->heap_size);
	if (err)
		goto err_free;

	local->link = (struct weft_link){
		.ops = &weft_local_ops,
		.type = DRM_WEFT_LINK_LOCAL,
		.control = local->window.control,
		.heap_size = args->heap_size,
	};
	local->link.control->firmware.magic = WEFT_LINK_MAGIC;
	local->link.control->firmware.version = WEFT_LINK_VERSION;

	/* With an inode of its own, so that revoking affects no other file. */
	file = anon_inode_create_getfile("[weft-link]", &weft_local_fops, &local->window, O_RDWR,
					 NULL);
	err = PTR_ERR_OR_ZERO(file);
	if (err)
		goto err_free;
	local->window.mapping = file->f_mapping;
	return file;

err_free:
	weft_local_free(local);
	return ERR_PTR(err);
}

static long weft_control_ioctl(struct file *control, unsigned int cmd, unsigned long arg)
{
	struct weft_control_attach __user *user = (void __user *)arg;
	struct weft_control_attach args;
	struct file *file;
	int fd;

	if (cmd != WEFT_CONTROL_ATTACH)
		return -ENOTTY;
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (copy_from_user(&args, user, sizeof(args)) ||
	    put_user(WEFT_LINK_VERSION, &user->version))
		return -EFAULT;
	if (args.version != WEFT_LINK_VERSION) {
		pr_err_ratelimited(KBUILD_MODNAME ": " WEFT_VERSION_MISMATCH, args.version,
				   WEFT_LINK_VERSION);
		return -EPROTO;
	}
	if (args.flags || memchr_inv(args.reserved, 0, sizeof(args.reserved)) || !args.heap_size ||
	    !PAGE_ALIGNED(args.heap_size) || args.heap_size > WEFT_LOCAL_MAX_HEAP)
		return -EINVAL;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;
	file = put_user(fd, &user->fd) ? ERR_PTR(-EFAULT) : weft_local_create(&args);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	fd_install(fd, file);
	return 0;
}

static const struct file_operations weft_control_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = weft_control_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice weft_control = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = WEFT_CONTROL_NAME,
	.fops = &weft_control_fops,
	.mode = 0600,
};

int __init weft_local_register(void)
{
	int err = platform_driver_register(&weft_local_driver);

	if (err)
		return err;
	err = misc_register(&weft_control);
	if (err)
		platform_driver_unregister(&weft_local_driver);
	return err;
}

void weft_local_unregister(void)
{
	misc_deregister(&weft_control);
	platform_driver_unregister(&weft_local_driver);
}
