// SPDX-License-Identifier: MIT
/* What needs root: high priority, flink, and taking the device or the module away. */
#include <err.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "admin.h"
#include "fixture.h"
#include "system.h"
#include "weft_link.h"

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
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(client, client->increment));
	for (int i = 0; i < 1024; i++)
		ASSERT_EQ(i < COUNT, client->buffer.data[i]);
}

TEST_F(root, may_have_high_priority_with_cap_sys_nice)
{
	struct drm_weft_queue_create args = { CLIENT->context, DRM_WEFT_PRIORITY_HIGH };

	set_capability(CAP_SYS_NICE, false);
	EXPECT_EQ(-EACCES, call(FD, DRM_IOCTL_WEFT_QUEUE_CREATE, &args));
	set_capability(CAP_SYS_NICE, true);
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

TEST_F(root, a_deadline_is_by_the_clock_of_the_caller_s_time_namespace)
{
	uint64_t seq;
	pid_t child;
	int status;

	if (on_debug_kernel())
		SKIP(return, "the debug kernel has no time namespaces");
	ASSERT_EQ(0, unshare(CLONE_NEWTIME));
	write_file("/proc/self/timens_offsets", "monotonic 86400 0");
	seq = keep_busy(CLIENT);
	child = fork();
	ASSERT_GE(child, 0);
	if (!child) {
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC, &now);
		_exit(-CALL(FD, WAIT, wait, QUEUE, 0, seq,
			    now.tv_sec * 1000000000ll + now.tv_nsec));
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(W_EXITCODE(ETIME, 0), status);
}

/* On the PCI link nothing but the firmware's own word ends the doubt. */
TEST_F(root, memory_is_in_doubt_until_a_stopped_firmware_is_revoked_or_back)
{
	uint32_t handle = buffer_create(FD, 1);

	host("STOP", 0, 0);
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, run_one(CLIENT, CLIENT->increment));
	if (!is_local(FD)) {
		EXPECT_EQ(-ETIME, CALL(FD, WAIT_RESET, wait_reset, 0));
		EXPECT_EQ(-EBUSY, CALL(FD, BUFFER_SEAL, buffer_seal, handle));
		host("CONT", 0, 0);
	}
	EXPECT_EQ(0, CALL(FD, WAIT_RESET, wait_reset, INT64_MAX));
	EXPECT_EQ(0, CALL(FD, BUFFER_SEAL, buffer_seal, handle));
	host("CONT", 0, 0);
	ASSERT_TRUE(EVENTUALLY(device_info(FD).state == DRM_WEFT_STATE_READY));
}

/* Takes the device away in one of several ways, or brings it back. */
typedef void plug_fn(const char *driver, const char *name, bool plug);

static void by_binding(const char *driver, const char *name, bool plug)
{
	tell_driver(driver, plug ? "bind" : "unbind", name);
}

/* The local link's counterpart of pulling the card is the death of weftd. */
static void by_force(const char *driver, const char *name, bool plug)
{
	if (!strcmp(driver, DRIVER)) {
		host(plug ? "PLUG" : "UNPLUG", 0, 0);
	} else if (plug) {
		host("START", 0, 0);
	} else {
		host("KILLD", 0, 0);
		host("WAITD", 0, 0);
	}
	if (!EVENTUALLY(!access(DEVICE_NODE, F_OK) == plug))
		errx(EXIT_FAILURE, "the device did not follow");
}

static void expect_a_clean_unplug(struct __test_metadata *_metadata, struct client *client,
				  plug_fn *plug)
{
	struct buffer untouched = buffer_create_mapped(client->fd, 1 << 20);
	int fd = client->fd, dma_buf = buffer_export(fd, untouched.handle, DRM_RDWR);
	struct drm_weft_job job = job_of(client, client->increment);
	int32_t *data = client->buffer.data, *exported;
	struct drm_weft_sync wait = { DRM_WEFT_SYNC_FILE };
	bool local = is_local(fd);
	char name[64], driver[64];
	int running, held;

	device_parent(DEVICE_NODE, name, driver);
	running = job_export(fd, client->queue, keep_busy(client));
	wait.handle = running;
	job.waits = ARRAY(&wait, 1);
	held = submit_exported(fd, queue_create(fd, client->context), job);
	data[COUNT] = 1234;

	plug(driver, name, false);
	EXPECT_EQ(-ENODEV, sync_file_status(running));
	EXPECT_EQ(-ENODEV, sync_file_status(held));
	EXPECT_EQ(-ENODEV, poll_job(fd, client->queue, 1));
	EXPECT_EQ(-ENODEV, CALL(fd, BUFFER_CREATE, buffer_create, .size = 1));
	EXPECT_EQ(-ENODEV, CALL(fd, WAIT_RESET, wait_reset, INT64_MAX));
	EXPECT_EQ(-1, access(DEVICE_NODE, F_OK));
	/* Only the PCI link takes its memory with it. */
	EXPECT_EQ(local ? 1234 : 0, data[COUNT]);
	data[COUNT] = 5678;
	EXPECT_EQ(0, untouched.data[COUNT]);
	exported = mmap(NULL, untouched.size, PROT_READ, MAP_SHARED, dma_buf, 0);
	EXPECT_TRUE(exported != MAP_FAILED && can_read(exported));

	munmap(exported, untouched.size);
	munmap(untouched.data, untouched.size);
	close(dma_buf);
	client_close(client);
	plug(driver, name, true);
	expect_a_fresh_device(_metadata, client);
	EXPECT_EQ(-ENODEV, sync_file_status(running));
}

TEST_F_TIMEOUT(root, unbinding_ends_fences_and_calls_and_spares_mappings, LONG_TEST_S)
{
	expect_a_clean_unplug(_metadata, CLIENT, by_binding);
}

TEST_F_TIMEOUT(root, unplugging_ends_fences_and_calls_and_spares_mappings, LONG_TEST_S)
{
	expect_a_clean_unplug(_metadata, CLIENT, by_force);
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

TEST_F_TIMEOUT(root, unbinding_under_load_gives_enodev, LONG_TEST_S)
{
	for (int round = 0; round < 3; round++) {
		char name[64], driver[64];
		pthread_t threads[3];
		void *err;

		device_parent(DEVICE_NODE, name, driver);
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
			ASSERT_EQ(0,
				  pthread_create(&threads[i], NULL, work_until_unplugged, CLIENT));
		ASSERT_TRUE(EVENTUALLY(*(volatile int32_t *)DATA > 10));

		by_binding(driver, name, false);
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
			pthread_join(threads[i], &err);
			EXPECT_EQ(-ENODEV, (intptr_t)err);
		}
		client_close(CLIENT);
		by_binding(driver, name, true);
		expect_a_fresh_device(_metadata, CLIENT);
	}
}

TEST_F_TIMEOUT(root, the_module_stays_while_a_file_or_a_fence_does, LONG_TEST_S)
{
	int fence = job_export(FD, QUEUE, keep_busy(CLIENT));
	bool local = is_local(FD);

	EXPECT_EQ(-EWOULDBLOCK, unload_module());
	client_close(CLIENT);
	EXPECT_EQ(-ECANCELED, sync_file_wait(fence));
	if (local) {
		host("TERMD", 0, 0);
		EXPECT_EQ(0, host("WAITD", 0, 0));
	}
	EXPECT_EQ(-EWOULDBLOCK, unload_module());

	close(fence);
	ASSERT_TRUE(EVENTUALLY(unload_module() != -EWOULDBLOCK));
	EXPECT_EQ(-1, access(DRIVER, F_OK));
	EXPECT_EQ(-1, access(CONTROL_NODE, F_OK));
	load_module();
	if (local)
		host("START", 0, 0);
	expect_a_fresh_device(_metadata, CLIENT);
}

TEST_HARNESS_MAIN
