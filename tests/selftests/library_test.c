// SPDX-License-Identifier: MIT
/* What libweft says when its accel node is forbidden, down, gone or too old. */
#include <errno.h>
#include <sys/stat.h>

#include <kselftest_harness.h>

#include <weft/device.h>

#include "admin.h"
#include "client.h"
#include "fake.h"
#include "support/encode.h"
#include "system.h"

#define EXPECT_ERROR(err, text, call)                  \
	do {                                           \
		EXPECT_EQ(err, call);                  \
		EXPECT_STREQ(text, weft_last_error()); \
	} while (0)

static const struct weft_device_options accel0 = { sizeof(accel0), "accel0" };

static bool is_pci(void)
{
	return !strcmp(getenv("WEFT_LINK") ?: "", "pci");
}

static bool has_state(struct weft_device *device, const char *state)
{
	struct weft_device_info info = { sizeof(info) };

	return !weft_device_get_info(device, &info) && !strcmp(info.state, state);
}

/* Whether a caller who names no device gets the one called @name. */
static bool default_is(const char *name)
{
	struct weft_device_info info = { sizeof(info) };
	struct weft_device *device = NULL;
	int err = weft_device_open(NULL, &device) ?: weft_device_get_info(device, &info);

	weft_device_release(device);
	return !err && !strcmp(info.name, name);
}

FIXTURE(library)
{
	struct weft_device *device;
	struct weft_buffer *buffer;
	void *data;
};

FIXTURE_SETUP(library)
{
	unsetenv("WEFT_DEVICE");
	ASSERT_EQ(0, weft_device_open(&accel0, &self->device));
	ASSERT_EQ(0, weft_buffer_create(self->device, 1, 0, &self->buffer));
	ASSERT_EQ(0, weft_buffer_map(self->buffer, &self->data));
	*(char *)self->data = 42;
}

FIXTURE_TEARDOWN(library)
{
	weft_buffer_release(self->buffer);
	weft_device_release(self->device);
}

TEST_F(library, names_a_missing_permission)
{
	const struct weft_queue_options high = { sizeof(high), WEFT_PRIORITY_HIGH };
	struct weft_device *device;
	struct weft_queue *queue;
	struct stat node;

	ASSERT_EQ(0, stat(DEVICE_NODE, &node));
	ASSERT_EQ(0, chmod(DEVICE_NODE, 0600));
	ASSERT_EQ(0, seteuid(NOBODY));
	EXPECT_ERROR(-EACCES, DEVICE_NODE ": no permission to open it for reading and writing",
		     weft_device_open(&accel0, &device));
	EXPECT_ERROR(-EACCES, "a queue of high priority on device accel0 needs CAP_SYS_NICE",
		     weft_queue_create(self->device, &high, &queue));
	EXPECT_TRUE(default_is("embedded"));

	ASSERT_EQ(0, seteuid(0));
	ASSERT_EQ(0, chmod(DEVICE_NODE, node.st_mode));
	EXPECT_TRUE(default_is("accel0"));
}

TEST_F(library, names_a_firmware_that_is_down_and_carries_on_after)
{
	struct weft_buffer *buffer = NULL;

	host("STOP", 0, 0);
	EXPECT_ERROR(-EIO,
		     "device accel0 cannot make a buffer: its firmware is down; is weftd running?",
		     weft_buffer_create(self->device, 1, 0, &buffer));
	EXPECT_TRUE(EVENTUALLY(has_state(self->device, "offline")));
	EXPECT_TRUE(default_is("embedded"));
	EXPECT_EQ(0, weft_buffer_map(self->buffer, &self->data));

	host("KILL", 0, 0);
	ASSERT_TRUE(EVENTUALLY(has_state(self->device, "ready")));
	EXPECT_EQ(0, weft_buffer_create(self->device, 1, 0, &buffer));
	EXPECT_EQ(42, *(char *)self->data);
	weft_buffer_release(buffer);
}

/* Submits a job that writes the buffer, to a worker that is stopped. */
static struct weft_fence *submit_to_stopped_worker(struct weft_device *device,
						   struct weft_buffer *buffer)
{
	const struct weft_region region = { buffer, .size = 1, .flags = WEFT_REGION_WRITE };
	const struct weft_cmd_view byte = DENSE(0, 0, WEFT_CMD_U8, 1);
	const struct weft_expr_step seven = { WEFT_EXPR_CONST, WEFT_CMD_U8, .imm = 7 };
	struct weft_job job = { sizeof(job), .regions = &region, .nr_regions = 1 };
	struct weft_program_desc desc = { sizeof(desc) };
	struct weft_queue *queue;
	struct weft_fence *fence;
	struct encoder encoder;

	encoder_init(&encoder, 1);
	encode_expr(&encoder, &byte, 1, &seven, 1);
	desc.code = encoder.code;
	desc.code_size = encoder.size;
	must(weft_program_create(device, &desc, &job.program), "create a program");
	must(weft_queue_create(device, NULL, &queue), "create a queue");
	host("STOP", 0, 0);
	must(weft_queue_submit(queue, &job, 1, &fence), "submit");
	weft_queue_release(queue);
	weft_program_release(job.program);
	encoder_free(&encoder);
	return fence;
}

/* The local link takes the memory from the worker at once. The PCI link must wait for it. */
TEST_F(library, holds_a_failure_back_while_a_stopped_worker_could_write)
{
	struct weft_fence *fence = submit_to_stopped_worker(self->device, self->buffer);

	ASSERT_TRUE(EVENTUALLY(!has_state(self->device, "ready")));
	if (is_pci()) {
		EXPECT_EQ(-ETIME, weft_fence_wait(fence, 0));
		host("CONT", 0, 0);
	}
	EXPECT_EQ(-EIO, weft_fence_wait(fence, WEFT_FOREVER));
	*(char *)self->data = 43;
	host("CONT", 0, 0);
	ASSERT_TRUE(EVENTUALLY(has_state(self->device, "ready")));
	EXPECT_EQ(0, weft_buffer_map(self->buffer, &self->data));
	EXPECT_EQ(43, *(char *)self->data);
	weft_fence_release(fence);
}

TEST_F(library, gives_up_its_buffers_if_a_stopped_worker_keeps_them)
{
	const bool kept = is_pci();
	struct weft_fence *fence = submit_to_stopped_worker(self->device, self->buffer);
	int fd = device_open();

	EXPECT_EQ(-EIO, weft_fence_wait(fence, WEFT_FOREVER));
	host("CONT", 0, 0);
	ASSERT_TRUE(EVENTUALLY(device_info(fd).state == DRM_WEFT_STATE_READY));
	EXPECT_EQ(kept ? -EIO : 0, weft_buffer_map(self->buffer, &self->data));
	weft_fence_release(fence);
}

TEST(a_firmware_with_older_commands_is_refused_naming_both_versions)
{
	struct weft_device_options options = { sizeof(options) };
	struct weft_local_register node = {};
	struct weft_device *device;
	char name[16], text[128];
	struct fake fake;

	fake_attach(&fake);
	fake.control->firmware.engine.cmd_version--;
	fake_serve(&fake);
	ASSERT_EQ(0, call(fake.link, WEFT_LOCAL_REGISTER, &node));
	snprintf(name, sizeof(name), "accel%u", node.minor);
	snprintf(text, sizeof(text),
		 "device %s: weftd fake runs commands of version %u, and libweft %s writes %u",
		 name, WEFT_CMD_VERSION - 1, WEFT_VERSION, WEFT_CMD_VERSION);
	options.name = name;
	EXPECT_ERROR(-EPROTO, text, weft_device_open(&options, &device));
	fake_stop(&fake);
}

TEST_F(library, names_an_unplugged_device_even_for_a_mapped_buffer)
{
	struct weft_device *device;
	struct weft_buffer *buffer;
	char name[64], driver[64];

	device_parent(DEVICE_NODE, name, driver);
	tell_driver(driver, "unbind", name);
	EXPECT_ERROR(-ENODEV, "device accel0 cannot map a buffer: it was unplugged",
		     weft_buffer_map(self->buffer, &self->data));
	EXPECT_ERROR(-ENODEV, "device accel0 cannot make a buffer: it was unplugged",
		     weft_buffer_create(self->device, 1, 0, &buffer));
	EXPECT_TRUE(has_state(self->device, "unplugged"));
	EXPECT_ERROR(-ENOENT, DEVICE_NODE " does not exist; are weft.ko and weftd running?",
		     weft_device_open(&accel0, &device));

	/* The open file keeps the old device, and so its number, until it is closed. */
	weft_buffer_release(self->buffer);
	weft_device_release(self->device);
	self->buffer = NULL;
	self->device = NULL;
	tell_driver(driver, "bind", name);
	/* On the local link, weftd has to come back first. */
	EXPECT_TRUE(EVENTUALLY(default_is("accel0")));
}

TEST_HARNESS_MAIN
