// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The device's state as text, for debugfs and for a devcoredump. None of it is a tenant's data. */

#include <linux/debugfs.h>
#include <linux/devcoredump.h>
#include <linux/vmalloc.h>

#include <drm/drm_debugfs.h>
#include <drm/drm_print.h>

#include "debug.h"
#include "device.h"
#include "job.h"
#include "link.h"
#include "queue.h"

static void weft_print_queue(struct weft_queue *queue, struct drm_printer *p)
{
	struct list_head *jobs = list_empty(&queue->started) ? &queue->held : &queue->started;
	struct weft_job *first = list_first_entry(jobs, struct weft_job, node);

	drm_printf(p, "queue %u: tenant %llu, context %llu, started %zu, held %zu",
		   queue->object.id, queue->object.tenant->cgroup, queue->timeline,
		   list_count_nodes(&queue->started), list_count_nodes(&queue->held));
	drm_printf(p, ", first seqno %llu, program %u", first->message->seq,
		   first->message->program);
	if (queue->blocker)
		drm_printf(p, ", waits for %llu:%llu", queue->blocker->context,
			   queue->blocker->seqno);
	drm_puts(p, "\n");
}

static void weft_print_state(struct weft_device *wdev, struct drm_printer *p)
{
	static const char *const states[] = {
		[WEFT_STATE_UNPLUGGED] = "unplugged",
		[WEFT_STATE_READY] = "ready",
		[WEFT_STATE_RECOVERING] = "recovering",
		[WEFT_STATE_OFFLINE] = "offline",
	};
	struct weft_ring *ring = &wdev->ring;
	struct weft_link_control *control;
	struct weft_queue *queue;

	lockdep_assert_held(&wdev->lock);
	drm_printf(p, "state: %s\n", states[wdev->state]);
	if (wdev->state == WEFT_STATE_UNPLUGGED)
		return;

	control = ring->link->control;
	drm_printf(p, "link: %s, version %u\n", weft_device_is_local(wdev) ? "local" : "pci",
		   WEFT_LINK_VERSION);
	drm_printf(p, "firmware: %s, engine %s (%s)\n", wdev->info.firmware_version,
		   wdev->engine.name, wdev->engine.target);
	drm_printf(p, "generation: %u, announced %u, lost %llu\n", ring->generation,
		   weft_ring_announced(ring), wdev->epoch - 1);
	drm_printf(p, "watchdog: heartbeat %u, checks %u, missed %u, due %d\n",
		   READ_ONCE(control->firmware.heartbeat), wdev->watchdog.checks,
		   wdev->watchdog.missed, !!delayed_work_pending(&wdev->watchdog.work));
	drm_printf(p, "requests: head %u, tail %u, pending %u\n", READ_ONCE(control->requests.head),
		   ring->tail, ring->nr_pending);
	drm_printf(p, "replies: head %u, tail %u\n", ring->head, READ_ONCE(control->replies.tail));
	drm_printf(p, "memory: %llu/%llu\n", READ_ONCE(wdev->heap_used), wdev->info.shared_memory);
	list_for_each_entry(queue, &wdev->busy_queues, node)
		weft_print_queue(queue, p);
}

static void weft_coredump_printf(struct drm_printer *p, struct va_format *format)
{
	seq_buf_printf(p->arg, "%pV", format);
}

/* What does not fit is left out. */
void weft_coredump_capture(struct weft_device *wdev, const char *reason)
{
	struct weft_coredump *dump = wdev->coredump;
	struct drm_printer p = { .printfn = weft_coredump_printf, .arg = &dump->text };

	seq_buf_init(&dump->text, dump->bytes, sizeof(dump->bytes));
	drm_printf(&p, "driver: %s %u.%u\n", DRM_WEFT_NAME, DRM_WEFT_VERSION_MAJOR,
		   DRM_WEFT_VERSION_MINOR);
	drm_printf(&p, "reason: the firmware %s\n", reason);
	weft_print_state(wdev, &p);
}

/* The kernel keeps a device's first dump, and drops later ones until that has been dismissed. */
void weft_coredump_publish(struct weft_device *wdev)
{
	struct weft_coredump *dump = wdev->coredump;
	char *copy = __vmalloc(sizeof(dump->bytes), GFP_KERNEL | __GFP_NOWARN);
	size_t size;

	if (!copy)
		return;
	weft_device_lock(wdev);
	size = strnlen(dump->bytes, seq_buf_used(&dump->text));
	memcpy(copy, dump->bytes, size);
	weft_device_unlock(wdev);
	dev_coredumpv(wdev->drm.dev, copy, size, GFP_KERNEL);
}

static struct weft_device *weft_debugfs_device(struct seq_file *m)
{
	struct drm_debugfs_entry *entry = m->private;

	return to_weft_device(entry->dev);
}

static int weft_debugfs_state(struct seq_file *m, void *unused)
{
	struct weft_device *wdev = weft_debugfs_device(m);
	struct drm_printer p = drm_seq_file_printer(m);

	guard(weft_device)(wdev);
	weft_print_state(wdev, &p);
	return 0;
}

static int weft_debugfs_tenants(struct seq_file *m, void *unused)
{
	struct drm_printer p = drm_seq_file_printer(m);

	weft_tenants_print(&weft_debugfs_device(m)->tenants, &p);
	return 0;
}

static const struct drm_debugfs_info weft_debugfs_files[] = {
	{ "state", weft_debugfs_state },
	{ "tenants", weft_debugfs_tenants },
};

struct weft_ping {
	struct weft_device *wdev;
	struct weft_request request;
	bool answered;
};

static void weft_ping_done(struct weft_request *request, const struct weft_link_reply *reply)
{
	struct weft_ping *ping = container_of(request, struct weft_ping, request);
	struct weft_device *wdev = ping->wdev;

	/* The waiter's stack may be gone once it sees this. */
	smp_store_release(&ping->answered, true);
	wake_up_all(&wdev->wait);
}

/* One round trip to the firmware and nothing else, to measure jobs against. */
static ssize_t weft_debugfs_ping(struct file *file, const char __user *data, size_t size,
				 loff_t *position)
{
	struct weft_link_request message = { .size = sizeof(message), .op = WEFT_LINK_PING };
	struct weft_device *wdev = file->private_data;
	struct weft_ping ping = { wdev, { .message = &message, .done = weft_ping_done } };
	u64 epoch;
	int err;

	err = weft_device_lock_ready(wdev);
	if (err)
		return err;
	epoch = wdev->epoch;
	weft_ring_post(&wdev->ring, &ping.request);
	weft_device_dispatch(wdev);
	weft_device_unlock(wdev);

	/* The watchdog bounds this. The epoch changes after the ring has forgotten the request. */
	wait_event_idle(wdev->wait, READ_ONCE(ping.answered) || READ_ONCE(wdev->epoch) != epoch);
	return READ_ONCE(ping.answered) ? size : -EIO;
}

static const struct file_operations weft_ping_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = weft_debugfs_ping,
};

void weft_debugfs_register(struct weft_device *wdev)
{
	drm_debugfs_add_files(&wdev->drm, weft_debugfs_files, ARRAY_SIZE(weft_debugfs_files));
	debugfs_create_file("ping", 0200, wdev->drm.debugfs_root, wdev, &weft_ping_fops);
}
