// SPDX-License-Identifier: MIT
/* The control node and the link file: their ioctls, and what a firmware can map. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "admin.h"
#include "fake.h"
#include "fixture.h"
#include "system.h"

#define PAGE ((size_t)getpagesize())
#define RW (PROT_READ | PROT_WRITE)
#define FAKE (&self->fake)

FIXTURE(attach)
{
	int control;
	struct weft_control_attach args;
};

FIXTURE_SETUP(attach)
{
	self->control = open(CONTROL_NODE, O_RDWR | O_CLOEXEC);
	ASSERT_GE(self->control, 0);
	self->args = (struct weft_control_attach){ WEFT_LINK_VERSION, .heap_size = PAGE,
						   .doorbell = eventfd(0, EFD_CLOEXEC) };
}

FIXTURE_TEARDOWN(attach)
{
	close(self->control);
}

/* Attaches with one field changed. */
#define ATTACH(field, value)                                      \
	({                                                        \
		struct weft_control_attach args_ = self->args;    \
		args_.field = (value);                            \
		call(self->control, WEFT_CONTROL_ATTACH, &args_); \
	})

TEST_F(attach, needs_root_and_cap_sys_admin)
{
	struct stat status;

	ASSERT_EQ(0, fstat(self->control, &status));
	EXPECT_EQ(0600, status.st_mode & 0777);
	set_capability(CAP_SYS_ADMIN, false);
	EXPECT_EQ(-EPERM, ATTACH(flags, 0));
	set_capability(CAP_SYS_ADMIN, true);
	ASSERT_EQ(0, call(self->control, WEFT_CONTROL_ATTACH, &self->args));
	EXPECT_EQ(FD_CLOEXEC, fcntl(self->args.fd, F_GETFD));
}

TEST_F(attach, refuses_another_version_and_names_both)
{
	char message[80];

	self->args.version = 77;
	self->args.flags = 1; /* it may mean something in that version */
	EXPECT_EQ(-EPROTO, call(self->control, WEFT_CONTROL_ATTACH, &self->args));
	EXPECT_EQ(WEFT_LINK_VERSION, self->args.version);
	snprintf(message, sizeof(message), "link version 77, and this driver version %u",
		 WEFT_LINK_VERSION);
	EXPECT_TRUE(kernel_logged(message));
}

TEST_F(attach, refuses_bad_arguments)
{
	EXPECT_EQ(-EINVAL, ATTACH(flags, 1));
	EXPECT_EQ(-EINVAL, ATTACH(reserved[4], 1));
	EXPECT_EQ(-EINVAL, ATTACH(heap_size, 0));
	EXPECT_EQ(-EINVAL, ATTACH(heap_size, PAGE + 1));
	EXPECT_EQ(-EINVAL, ATTACH(heap_size, WEFT_LOCAL_MAX_HEAP + PAGE));
	EXPECT_EQ(0, ATTACH(heap_size, WEFT_LOCAL_MAX_HEAP));
	EXPECT_EQ(-EBADF, ATTACH(doorbell, -1));
	EXPECT_EQ(-EINVAL, ATTACH(doorbell, self->control));
	EXPECT_EQ(-EFAULT, call(self->control, WEFT_CONTROL_ATTACH, NULL));
	EXPECT_EQ(-ENOTTY, call(self->control, WEFT_LOCAL_INTERRUPT, NULL));
}

FIXTURE(link_file)
{
	struct fake fake;
};

FIXTURE_SETUP(link_file)
{
	fake_attach(FAKE);
}

FIXTURE_TEARDOWN(link_file)
{
	fake_stop(FAKE);
}

static int try_register(struct fake *fake, uint32_t flags)
{
	return call(fake->link, WEFT_LOCAL_REGISTER, &(struct weft_local_register){ flags });
}

TEST_F(link_file, starts_with_the_magic_and_the_version)
{
	EXPECT_EQ(WEFT_LINK_MAGIC, FAKE->control->firmware.magic);
	EXPECT_EQ(WEFT_LINK_VERSION, FAKE->control->firmware.version);
}

TEST_F(link_file, registers_once_and_only_with_a_firmware)
{
	EXPECT_EQ(0, call(FAKE->link, WEFT_LOCAL_INTERRUPT, NULL));
	EXPECT_EQ(-ETIMEDOUT, try_register(FAKE, 0));
	EXPECT_EQ(-1, access("/dev/accel/accel1", F_OK));

	fake_serve(FAKE);
	set_capability(CAP_SYS_ADMIN, false);
	EXPECT_EQ(0, try_register(FAKE, 0));
	set_capability(CAP_SYS_ADMIN, true);
	EXPECT_EQ(0, access("/dev/accel/accel1", F_OK));
	EXPECT_EQ(-EBUSY, try_register(FAKE, 0));
	fake_stop(FAKE);
	EXPECT_EQ(-1, access("/dev/accel/accel1", F_OK));
}

TEST_F(link_file, refuses_bad_calls)
{
	struct weft_local_event event;

	EXPECT_EQ(-EINVAL, try_register(FAKE, 1));
	EXPECT_EQ(-EFAULT, call(FAKE->link, WEFT_LOCAL_REGISTER, NULL));
	EXPECT_EQ(-EINVAL, call(FAKE->link, WEFT_LOCAL_INTERRUPT, &event));
	EXPECT_EQ(-ENOTTY, call(FAKE->link, WEFT_CONTROL_ATTACH, NULL));
	EXPECT_EQ(-1, read(FAKE->link, &event, sizeof(event) - 1));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, read(FAKE->link, &event, sizeof(event)));
	EXPECT_EQ(EAGAIN, errno);
}

TEST_F(link_file, refuses_bad_mappings)
{
	const uint64_t end = WEFT_LINK_HEAP_OFFSET + FAKE_HEAP_SIZE;

	EXPECT_EQ(0, try_map(FAKE->link, PAGE, RW, MAP_SHARED, end - PAGE));
	EXPECT_EQ(-EINVAL, try_map(FAKE->link, 2 * PAGE, RW, MAP_SHARED, end - PAGE));
	EXPECT_EQ(-EINVAL, try_map(FAKE->link, PAGE, RW, MAP_SHARED, end + PAGE));
	EXPECT_EQ(-EINVAL, try_map(FAKE->link, PAGE, RW, MAP_PRIVATE, 0));
	EXPECT_NE(0, try_map(FAKE->link, PAGE, PROT_EXEC, MAP_SHARED, 0));
}

TEST_F(link_file, mappings_are_not_inherited)
{
	pid_t child = fork();
	int status;

	ASSERT_GE(child, 0);
	if (!child)
		_exit(can_read(FAKE->control));
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
}

FIXTURE(heap)
{
	struct fake fake;
	int fd;
};

FIXTURE_SETUP(heap)
{
	fake_start(FAKE);
	self->fd = fake_open(FAKE);
}

FIXTURE_TEARDOWN(heap)
{
	close(self->fd);
	fake_stop(FAKE);
}

/* Where the firmware sees the latest buffer. */
static int32_t *latest(struct fake *fake)
{
	return (int32_t *)(fake->heap + fake_last(fake, WEFT_LINK_BUFFER_MAP).map.address);
}

TEST_F(heap, shows_a_buffer_while_it_exists_and_nothing_else)
{
	struct buffer buffer = buffer_create_mapped(self->fd, 2 * PAGE);
	int32_t *seen = latest(FAKE);

	EXPECT_EQ(0, fake_last(FAKE, WEFT_LINK_BUFFER_MAP).header.flags);
	buffer.data[PAGE / 4] = 1;
	seen[0] = seen[PAGE / 4] + 1;
	EXPECT_EQ(2, buffer.data[0]);
	EXPECT_FALSE(can_read((char *)seen + 2 * PAGE));

	buffer_free(self->fd, &buffer);
	ASSERT_TRUE(EVENTUALLY(!device_info(self->fd).shared_memory_used));
	EXPECT_FALSE(can_read(seen));
	buffer_create(self->fd, PAGE);
	ASSERT_EQ(seen, latest(FAKE));
	EXPECT_EQ(0, seen[0]);
}

TEST_F(heap, takes_write_access_away_at_a_seal)
{
	uint32_t handle = buffer_create(self->fd, PAGE);
	int32_t *seen = latest(FAKE);

	seen[0] = 3;
	ASSERT_EQ(0, CALL(self->fd, BUFFER_SEAL, buffer_seal, handle));
	EXPECT_EQ(3, seen[0]);
	EXPECT_FALSE(can_write(seen));
	ASSERT_EQ(0, mprotect(seen, PAGE, PROT_READ));
	ASSERT_EQ(0, mprotect(seen, PAGE, RW));
	EXPECT_FALSE(can_write(seen));
}

TEST_F(heap, shows_lent_pages_with_their_rights_and_cannot_be_pinned)
{
	int32_t *own = mmap(NULL, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	own[0] = 4;
	buffer_pin(self->fd, own, PAGE, DRM_WEFT_USERPTR_READ_ONLY);
	EXPECT_EQ(4, *latest(FAKE));
	EXPECT_FALSE(can_write(latest(FAKE)));
	buffer_pin(self->fd, own, PAGE, 0);
	EXPECT_TRUE(can_write(latest(FAKE)));
	EXPECT_EQ(-EFAULT,
		  CALL(self->fd, BUFFER_USERPTR, buffer_userptr, (uintptr_t)latest(FAKE), PAGE));
}

TEST_F(heap, shows_a_buffer_of_another_weft_device)
{
	int other = device_open();
	struct buffer buffer = buffer_create_mapped(other, PAGE);
	int dma_buf = buffer_export(other, buffer.handle, DRM_RDWR);

	buffer.data[0] = 6;
	buffer_import(self->fd, dma_buf);
	ASSERT_TRUE(EVENTUALLY(FAKE->counts[WEFT_LINK_BUFFER_MAP] != 0));
	buffer_free(other, &buffer);
	close(dma_buf);
	close(other);
	EXPECT_EQ(6, *latest(FAKE));
}

TEST_F(heap, what_the_firmware_refuses_fails_or_is_lost)
{
	int32_t *data;
	uint32_t handle;

	FAKE->refuse = 1 << WEFT_LINK_BUFFER_MAP;
	EXPECT_EQ(-ENOMEM, CALL(self->fd, BUFFER_CREATE, buffer_create, 1));
	handle = buffer_import(self->fd, udmabuf_create(PAGE, &data));
	EXPECT_TRUE(EVENTUALLY(buffer_info(self->fd, handle).flags & DRM_WEFT_BUFFER_LOST));
}

TEST_F(heap, engine_memory_is_limited_and_shared_but_never_mapped)
{
	struct drm_weft_buffer_create args = { FAKE_ENGINE_MEMORY / 2, DRM_WEFT_DOMAIN_ENGINE };
	int other = fake_open(FAKE), dma_buf;

	ASSERT_EQ(0, call(self->fd, DRM_IOCTL_WEFT_BUFFER_CREATE, &args));
	EXPECT_EQ(-ENOSPC, CALL(self->fd, BUFFER_CREATE, buffer_create, 1, DRM_WEFT_DOMAIN_ENGINE));
	EXPECT_EQ(args.size, fdinfo_value(self->fd, "drm-total-vram:"));
	EXPECT_EQ(0, fdinfo_value(self->fd, "drm-total-memory:"));
	EXPECT_EQ(-EINVAL, CALL(self->fd, BUFFER_MMAP_OFFSET, buffer_mmap_offset, args.handle));

	dma_buf = buffer_export(self->fd, args.handle, DRM_RDWR);
	EXPECT_EQ(-EINVAL, try_map(dma_buf, PAGE, RW, MAP_SHARED, 0));
	EXPECT_EQ(DRM_WEFT_DOMAIN_ENGINE, buffer_info(other, buffer_import(other, dma_buf)).domain);
	close(dma_buf);
	close(other);
}

TEST_F(heap, the_firmware_learns_tenants_priorities_and_weights)
{
	uint64_t cgroup = cgroup_create("one");
	struct client client;

	ASSERT_EQ(0, CALL(self->fd, TENANT_SET, tenant_set, cgroup, .weight = 250));
	client_adopt(&client, open_in_cgroup(FAKE->node, "one"));
	ASSERT_EQ(0, CALL(client.fd, QUEUE_CREATE, queue_create, client.context,
			  DRM_WEFT_PRIORITY_LOW));
	EXPECT_EQ(cgroup, fake_last(FAKE, WEFT_LINK_PROGRAM_LOAD).load.tenant);
	EXPECT_EQ(cgroup, fake_last(FAKE, WEFT_LINK_QUEUE_CREATE).queue.tenant);
	EXPECT_EQ(-1, fake_last(FAKE, WEFT_LINK_QUEUE_CREATE).queue.priority);
	EXPECT_EQ(250, fake_last(FAKE, WEFT_LINK_QUEUE_CREATE).queue.weight);

	ASSERT_EQ(0, CALL(self->fd, TENANT_SET, tenant_set, cgroup, .weight = 30));
	EXPECT_TRUE(EVENTUALLY(fake_last(FAKE, WEFT_LINK_TENANT_WEIGHT).weight.weight == 30));
	EXPECT_EQ(cgroup, fake_last(FAKE, WEFT_LINK_TENANT_WEIGHT).weight.tenant);
	FAKE->restart = true;
	EXPECT_TRUE(EVENTUALLY(fake_last(FAKE, WEFT_LINK_QUEUE_CREATE).queue.weight == 30));
	client_close(&client);
}

TEST_HARNESS_MAIN
