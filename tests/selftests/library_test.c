// SPDX-License-Identifier: MIT
/* What libweft says when its accel node is forbidden, down or gone. */
#include <errno.h>
#include <sys/stat.h>

#include <kselftest_harness.h>

#include <weft/device.h>

#include "admin.h"
#include "client.h"
#include "system.h"

#define NOBODY 65534

#define EXPECT_ERROR(err, text, call)                  \
	do {                                           \
		EXPECT_EQ(err, call);                  \
		EXPECT_STREQ(text, weft_last_error()); \
	} while (0)

static const struct weft_device_options accel0 = { sizeof(accel0), "accel0" };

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
