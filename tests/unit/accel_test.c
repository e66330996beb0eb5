// SPDX-License-Identifier: MIT
/* What the library makes of an old, new or hung driver, which a mock plays. */
#include <drm.h>
#include <fcntl.h>
#include <weft_accel.h>

#include "checks.h"

static struct {
	int major, minor;
	uint32_t cmd_version;
	bool hung; /* a job has been given up, and its firmware not yet replaced */
	int64_t deadline_ns; /* of the last wait for that */
} driver = { DRM_WEFT_VERSION_MAJOR, DRM_WEFT_VERSION_MINOR, WEFT_CMD_VERSION };

/* The linker sends the library's calls through these. */
int __real_open(const char *path, int flags);
int __wrap_open(const char *path, int flags);
int __wrap_drmIoctl(int fd, unsigned long request, void *args);

int __wrap_open(const char *path, int flags)
{
	return __real_open(strcmp(path, "/dev/accel/accel7") != 0 ? path : "/dev/zero", flags);
}

static void answer_query(const struct drm_weft_query *query)
{
	void *answer = (void *)(uintptr_t)query->pointer;

	if (query->type == DRM_WEFT_QUERY_ENGINE)
		((struct weft_engine_desc *)answer)->cmd_version = driver.cmd_version;
	else
		*(struct drm_weft_device_info *)answer =
			(struct drm_weft_device_info){ DRM_WEFT_LINK_PCI, DRM_WEFT_STATE_READY,
						       .firmware_version = "9.8.7" };
}

int __wrap_drmIoctl(int fd, unsigned long request, void *args)
{
	struct drm_version *version = args;

	switch (request) {
	case DRM_IOCTL_VERSION:
		snprintf(version->name, version->name_len, DRM_WEFT_NAME);
		version->version_major = driver.major;
		version->version_minor = driver.minor;
		return 0;
	case DRM_IOCTL_WEFT_QUERY:
		answer_query(args);
		return 0;
	case DRM_IOCTL_WEFT_WAIT:
		((struct drm_weft_wait *)args)->fault =
			(struct weft_fault){ WEFT_FAULT_WATCHDOG, WEFT_FAULT_NO_COMMAND };
		return 0;
	case DRM_IOCTL_WEFT_WAIT_RESET:
		/* Any deadline passes at once. */
		driver.deadline_ns = ((struct drm_weft_wait_reset *)args)->deadline_ns;
		errno = ETIME;
		return driver.hung ? -1 : 0;
	default:
		return 0;
	}
}

static int open_mock(struct weft_device **device)
{
	const struct weft_device_options options = { sizeof(options), "accel7" };

	return weft_device_open(&options, device);
}

TEST(another_version_is_refused_naming_both)
{
	struct weft_device *device;
	char text[128];

	driver.major = 77;
	driver.minor = 3;
	snprintf(text, sizeof(text), "has interface 77.3, and libweft %s needs %d.%d", WEFT_VERSION,
		 DRM_WEFT_VERSION_MAJOR, DRM_WEFT_VERSION_MINOR);
	EXPECT_ERROR(-EPROTO, text, open_mock(&device));

	driver.major = DRM_WEFT_VERSION_MAJOR;
	driver.minor = DRM_WEFT_VERSION_MINOR + 1;
	ASSERT_EQ(0, open_mock(&device));
	weft_device_release(device);

	driver.cmd_version--;
	snprintf(text, sizeof(text),
		 "weftd 9.8.7 runs commands of version %u, and libweft %s writes %u",
		 driver.cmd_version, WEFT_VERSION, WEFT_CMD_VERSION);
	EXPECT_ERROR(-EPROTO, text, open_mock(&device));
}

FIXTURE(hung)
{
	struct weft_device *device;
	struct weft_queue *queue;
	struct weft_buffer *buffer;
	struct weft_fence *fence;
	struct weft_job job;
};

FIXTURE_SETUP(hung)
{
	const struct weft_program_desc desc = { sizeof(desc), "", 1 };

	self->job = (struct weft_job){ sizeof(self->job) };
	MUST(open_mock(&self->device));
	MUST(weft_queue_create(self->device, NULL, &self->queue));
	MUST(weft_buffer_create(self->device, 64, 0, &self->buffer));
	MUST(weft_program_create(self->device, &desc, &self->job.program));
	MUST(weft_queue_submit(self->queue, &self->job, 1, &self->fence));
	driver.hung = true;
}

FIXTURE_TEARDOWN(hung)
{
	weft_fence_release(self->fence);
	weft_program_release(self->job.program);
	weft_buffer_release(self->buffer);
	weft_queue_release(self->queue);
	weft_device_release(self->device);
}

TEST_F(hung, a_failure_is_held_back_until_the_firmware_is_replaced)
{
	void *data;

	EXPECT_EQ(-ETIME, weft_fence_wait(self->fence, 0));
	EXPECT_EQ(-ETIME, weft_fence_wait(self->fence, 1000));
	driver.hung = false;
	EXPECT_ERROR(-EIO, "stopped answering", weft_fence_wait(self->fence, 0));
	EXPECT_EQ(0, weft_buffer_map(self->buffer, &data));
	EXPECT_EQ(0, weft_queue_submit(self->queue, &self->job, 1, NULL));

	/* The next hang is no concern of this fence. */
	driver.hung = true;
	EXPECT_EQ(-EIO, weft_fence_wait(self->fence, 0));
}

TEST_F(hung, a_firmware_that_stays_down_costs_the_buffers_but_hangs_nobody)
{
	struct weft_device_info info;
	void *data;

	EXPECT_ERROR(-EIO, "stopped answering", weft_queue_run(self->queue, &self->job, 1));
	EXPECT_LT(0, driver.deadline_ns);
	EXPECT_GT(INT64_MAX, driver.deadline_ns);
	EXPECT_EQ(-EIO, weft_fence_wait(self->fence, 0));

	driver.hung = false;
	EXPECT_ERROR(-EIO, "Open the device again", weft_buffer_map(self->buffer, &data));
	EXPECT_ERROR(-EIO, "Open the device again",
		     weft_queue_submit(self->queue, &self->job, 1, NULL));
	info = info_of(self->device);
	EXPECT_STREQ("offline", info.state);
}

TEST_HARNESS_MAIN
