// SPDX-License-Identifier: MIT
/* What needs root: high priority, flink, and taking the device or the module away. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "admin.h"
#include "fixture.h"

CLIENT_FIXTURE(root)

static int unload_module(void)
{
	return syscall(SYS_delete_module, "weft", O_NONBLOCK) ? -errno : 0;
}

static void load_module(void)
{
	const char *path = getenv("WEFT_MODULE");
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0 || syscall(SYS_finit_module, fd, "", 0))
		err(EXIT_FAILURE, "load $WEFT_MODULE");
	close(fd);
}

/* Checks that a new client works, and that no earlier job is still writing to its memory. */
static void expect_a_fresh_device(struct __test_metadata *_metadata, struct client *client)
{
	client_open(client);
	EXPECT_EQ(WEFT_FAULT_NONE,
		  wait_fault(client->fd, client->queue,
			     submit_one(client, client->queue, client->increment)));
	for (int i = 0; i < 1024; i++)
		ASSERT_EQ(i < COUNT, client->buffer.data[i]);
}

TEST_F(root, may_have_high_priority)
{
	struct drm_weft_queue_create args = { CLIENT->context, DRM_WEFT_PRIORITY_HIGH };

	ASSERT_EQ(0, call(FD, DRM_IOCTL_WEFT_QUEUE_CREATE, &args));
	EXPECT_EQ(WEFT_FAULT_NONE,
		  wait_fault(FD, args.id, submit_one(CLIENT, args.id, CLIENT->increment)));
	EXPECT_EQ(1, DATA[0]);
}

TEST_F(root, may_not_use_flink)
{
	struct drm_gem_flink flink[2] = { { .handle = CLIENT->buffer.handle } };

	EXPECT_EQ(-EOPNOTSUPP, call(FD, DRM_IOCTL_GEM_FLINK, flink));
	EXPECT_EQ(-EOPNOTSUPP, call(FD, DRM_IOWR(_IOC_NR(DRM_IOCTL_GEM_FLINK), flink), flink));
	EXPECT_EQ(-EOPNOTSUPP, call(FD, DRM_IOCTL_GEM_OPEN, &(struct drm_gem_open){ .name = 1 }));
}

TEST_F(root, unbinding_ends_fences_and_calls_and_spares_mappings)
{
	struct buffer untouched = buffer_create_mapped(FD, 1 << 20);
	struct gate gate = gate_create(FD);
	int running, held;
	char address[32];

	find_pci_address(address);
	for (int i = 0; i < 8; i++)
		submit_one(CLIENT, QUEUE, CLIENT->endless);
	running = submit_exported(FD, QUEUE, job_of(CLIENT, CLIENT->endless));
	held = submit_exported(FD, QUEUE, job_behind(&gate, CLIENT, CLIENT->increment));
	DATA[COUNT] = 1234;

	write_file(DRIVER "/unbind", address);
	EXPECT_EQ(-ENODEV, sync_file_status(running));
	EXPECT_EQ(-ENODEV, sync_file_status(held));
	EXPECT_EQ(-ENODEV, poll_job(FD, QUEUE, 1));
	EXPECT_EQ(-ENODEV, CALL(FD, BUFFER_CREATE, buffer_create, .size = 1));
	EXPECT_EQ(-1, access(DEVICE_NODE, F_OK));
	EXPECT_EQ(0, DATA[COUNT]);
	DATA[COUNT] = 5678;
	EXPECT_EQ(0, untouched.data[COUNT]);
	gate_open(&gate);

	munmap(untouched.data, untouched.size);
	client_close(CLIENT);
	write_file(DRIVER "/bind", address);
	expect_a_fresh_device(_metadata, CLIENT);
	EXPECT_EQ(-ENODEV, sync_file_status(running));
}

/* Works until the device is gone, and returns the error that says so. */
static void *work_until_unplugged(void *argument)
{
	struct client *client = argument;
	struct drm_weft_job job = job_of(client, client->increment);
	intptr_t err = 0;

	while (!err) {
		struct drm_weft_buffer_create buffer = { .size = 1 };

		err = CALL(client->fd, SUBMIT, submit, client->queue, DRM_WEFT_SUBMIT_NO_STATUS,
			   ARRAY(&job, 1));
		err = err ?: call(client->fd, DRM_IOCTL_WEFT_BUFFER_CREATE, &buffer);
		err = err ?: buffer_close(client->fd, buffer.handle);
	}
	return (void *)err;
}

TEST_F_TIMEOUT(root, removing_the_pci_device_under_load_gives_enodev, LONG_TEST_S)
{
	for (int round = 0; round < 5; round++) {
		char address[32], path[80];
		pthread_t threads[3];
		void *err;

		find_pci_address(address);
		snprintf(path, sizeof(path), DRIVER "/%s/remove", address);
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
			ASSERT_EQ(0,
				  pthread_create(&threads[i], NULL, work_until_unplugged, CLIENT));
		ASSERT_TRUE(EVENTUALLY(*(volatile int32_t *)DATA > 10));

		write_file(path, "1");
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
			pthread_join(threads[i], &err);
			EXPECT_EQ(-ENODEV, (intptr_t)err);
		}
		client_close(CLIENT);
		write_file("/sys/bus/pci/rescan", "1");
		expect_a_fresh_device(_metadata, CLIENT);
	}
}

TEST_F(root, the_module_stays_while_a_file_or_a_fence_does)
{
	int fence = submit_exported(FD, QUEUE, job_of(CLIENT, CLIENT->endless));

	EXPECT_EQ(-EWOULDBLOCK, unload_module());
	client_close(CLIENT);
	EXPECT_EQ(-ECANCELED, sync_file_wait(fence));
	EXPECT_EQ(-EWOULDBLOCK, unload_module());

	close(fence);
	ASSERT_TRUE(EVENTUALLY(unload_module() != -EWOULDBLOCK));
	EXPECT_EQ(-1, access(DRIVER, F_OK));
	load_module();
	expect_a_fresh_device(_metadata, CLIENT);
}

TEST_HARNESS_MAIN
