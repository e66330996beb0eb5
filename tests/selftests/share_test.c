// SPDX-License-Identifier: MIT
/* Buffers that are shared: exported, sealed, imported, or made of a caller's pages. */
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "fixture.h"
#include "support/encode.h"
#include "system.h"

#define PAGE ((size_t)getpagesize())
#define RW (PROT_READ | PROT_WRITE)

CLIENT_FIXTURE(share)

static int seal(int fd, uint32_t handle)
{
	return CALL(fd, BUFFER_SEAL, buffer_seal, handle);
}

static int try_export(int fd, uint32_t handle, uint32_t flags)
{
	return call(fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &(struct drm_prime_handle){ handle, flags });
}

static int try_increment(struct client *client, uint32_t handle, uint64_t offset)
{
	struct drm_weft_region region = { handle, DRM_WEFT_REGION_WRITE, offset, 4 * COUNT };
	struct drm_weft_job job = { client->increment, .regions = ARRAY(&region, 1) };
	struct drm_weft_submit args = { client->queue, .jobs = ARRAY(&job, 1) };

	return call(client->fd, DRM_IOCTL_WEFT_SUBMIT, &args) ?:
		       (int)wait_fault(client->fd, client->queue, args.seq);
}

/* The first integer of a buffer, as a job reads it. */
static int32_t read_by_job(struct client *client, uint32_t handle)
{
	struct drm_weft_region regions[] = { client->region, { handle, .size = 4 } };
	struct drm_weft_job job = { .regions = ARRAY(regions, 2) };
	struct encoder encoder;

	encoder_init(&encoder, 2);
	encode_copy(&encoder, DENSE(0, 0, WEFT_CMD_I32, 1), DENSE(1, 0, WEFT_CMD_I32, 1));
	job.program = program_create(client->fd, encoder.code, encoder.size);
	encoder_free(&encoder);
	client->buffer.data[0] = -1;
	wait_fault(client->fd, client->queue, submit(client->fd, client->queue, &job, 1));
	return client->buffer.data[0];
}

static uint32_t sealed_buffer(int fd, int32_t value)
{
	struct buffer buffer = buffer_create_mapped(fd, PAGE);

	buffer.data[0] = value;
	munmap(buffer.data, buffer.size);
	must(seal(fd, buffer.handle), "seal a buffer");
	return buffer.handle;
}

TEST_F(share, a_dma_buf_maps_the_buffer_and_outlives_its_file)
{
	struct buffer buffer = buffer_create_mapped(FD, 3 * PAGE);
	int dma_buf = buffer_export(FD, buffer.handle, DRM_RDWR);
	int32_t *tail = mmap(NULL, PAGE, RW, MAP_SHARED, dma_buf, 2 * (off_t)PAGE);

	ASSERT_NE(MAP_FAILED, tail);
	EXPECT_EQ(3 * PAGE, lseek(dma_buf, 0, SEEK_END));
	EXPECT_EQ(0, call(dma_buf, DMA_BUF_IOCTL_SYNC, &(struct dma_buf_sync){ DMA_BUF_SYNC_RW }));
	EXPECT_EQ(-EINVAL, try_map(dma_buf, 2 * PAGE, RW, MAP_SHARED, 2 * PAGE));
	EXPECT_EQ(-EINVAL, try_map(dma_buf, PAGE, RW, MAP_PRIVATE, 0));
	buffer.data[2 * PAGE / 4] = 41;
	EXPECT_EQ(0, try_increment(CLIENT, buffer.handle, 2 * PAGE));
	buffer_free(FD, &buffer);
	client_close(CLIENT);
	EXPECT_EQ(42, tail[0]);
	munmap(tail, PAGE);
	close(dma_buf);
}

TEST_F(share, another_process_imports_the_same_buffer)
{
	int dma_buf = buffer_export(FD, CLIENT->buffer.handle, DRM_RDWR), status;
	pid_t child = fork();

	ASSERT_GE(child, 0);
	if (!child) {
		struct client other;

		client_open(&other);
		_exit(!!try_increment(&other, buffer_import(other.fd, dma_buf), 0));
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
	EXPECT_EQ(1, DATA[0]);
	EXPECT_EQ(CLIENT->buffer.handle, buffer_import(FD, dma_buf));
	close(dma_buf);
}

TEST_F(share, prime_refuses_bad_arguments)
{
	EXPECT_EQ(-ENOENT, try_export(FD, UNKNOWN_ID, 0));
	EXPECT_EQ(-EINVAL, try_export(FD, CLIENT->buffer.handle, O_APPEND));
	EXPECT_EQ(-EBADF, try_import(FD, -1));
	EXPECT_EQ(-EINVAL, try_import(FD, FD));
}

/* vgem attaches and maps as the driver of real hardware would. */
TEST_F(share, another_device_attaches_only_to_unsealed_pages)
{
	int vgem = open(VGEM_NODE, O_RDWR | O_CLOEXEC);
	int plain = buffer_export(FD, CLIENT->buffer.handle, DRM_RDWR);
	int sealed = buffer_export(FD, sealed_buffer(FD, 0), 0);

	EXPECT_EQ(is_local(FD) ? 0 : -EOPNOTSUPP, try_import(vgem, plain));
	EXPECT_EQ(is_local(FD) ? -EACCES : -EOPNOTSUPP, try_import(vgem, sealed));
	close(vgem);
	close(plain);
	close(sealed);
}

TEST_F(share, a_seal_holds_at_mmap_and_mprotect)
{
	uint32_t handle = sealed_buffer(FD, 7);
	uint64_t offset = buffer_offset(FD, handle);
	int32_t *data = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, FD, (off_t)offset);

	ASSERT_NE(MAP_FAILED, data);
	EXPECT_EQ(DRM_WEFT_BUFFER_READ_ONLY, buffer_info(FD, handle).flags);
	EXPECT_EQ(7, data[0]);
	EXPECT_EQ(-EACCES, try_map(FD, PAGE, RW, MAP_SHARED, offset));
	EXPECT_EQ(-1, mprotect(data, PAGE, RW));
	EXPECT_EQ(EACCES, errno);
	EXPECT_FALSE(can_write(data));
	EXPECT_EQ(0, seal(FD, handle));
	munmap(data, PAGE);
}

TEST_F(share, a_seal_holds_at_submit)
{
	uint32_t handle = sealed_buffer(FD, 7);

	EXPECT_EQ(-EACCES, try_increment(CLIENT, handle, 0));
	EXPECT_EQ(7, read_by_job(CLIENT, handle));
}

TEST_F(share, a_seal_holds_at_export_and_for_importers)
{
	uint32_t handle = sealed_buffer(FD, 7), imported;
	struct client other;
	int dma_buf;

	EXPECT_EQ(-EACCES, try_export(FD, handle, DRM_RDWR));
	dma_buf = buffer_export(FD, handle, 0);
	EXPECT_EQ(-EACCES, try_export(FD, handle, DRM_RDWR));
	EXPECT_EQ(-EACCES, try_map(dma_buf, PAGE, RW, MAP_SHARED, 0));
	EXPECT_EQ(0, try_map(dma_buf, PAGE, PROT_READ, MAP_SHARED, 0));

	client_open(&other);
	imported = buffer_import(other.fd, dma_buf);
	EXPECT_EQ(DRM_WEFT_BUFFER_READ_ONLY, buffer_info(other.fd, imported).flags);
	EXPECT_EQ(-EACCES, try_increment(&other, imported, 0));
	EXPECT_EQ(-EACCES,
		  try_map(other.fd, PAGE, RW, MAP_SHARED, buffer_offset(other.fd, imported)));
	EXPECT_EQ(7, read_by_job(&other, imported));
	client_close(&other);
	close(dma_buf);
}

TEST_F(share, seal_waits_for_the_last_piece_of_a_mapping)
{
	struct buffer buffer = buffer_create_mapped(FD, 3 * PAGE);
	char *data = (char *)buffer.data;

	ASSERT_EQ(0, mprotect(data, 3 * PAGE, PROT_READ));
	munmap(data + PAGE, PAGE);
	munmap(data, PAGE);
	EXPECT_EQ(-EBUSY, seal(FD, buffer.handle));
	munmap(data + 2 * PAGE, PAGE);
	EXPECT_EQ(0, seal(FD, buffer.handle));
}

TEST_F(share, seal_waits_for_jobs_that_write_and_no_others)
{
	uint32_t written = buffer_create(FD, PAGE), read = buffer_create(FD, PAGE);
	struct drm_weft_region regions[] = { { written, DRM_WEFT_REGION_WRITE, .size = PAGE },
					     { read, .size = PAGE },
					     { UNKNOWN_ID } };
	struct gate gate = gate_create(FD);
	struct drm_weft_job job = job_behind(&gate, CLIENT, CLIENT->increment);

	job.regions = ARRAY(regions, 3);
	EXPECT_EQ(-ENOENT, try_submit(CLIENT, &job));
	job.regions.count = 1;
	submit(FD, QUEUE, &job, 1);
	job.regions = ARRAY(&regions[1], 1);
	submit(FD, QUEUE, &job, 1);
	EXPECT_EQ(-EBUSY, seal(FD, written));
	EXPECT_EQ(0, seal(FD, read));

	gate_open(&gate);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, 1));
	EXPECT_EQ(0, seal(FD, written));
	EXPECT_EQ(1, read_by_job(CLIENT, written));
}

TEST_F(share, seal_refuses_bad_arguments)
{
	uint32_t handle = buffer_create(FD, 1);

	EXPECT_EQ(-EINVAL, CALL(FD, BUFFER_SEAL, buffer_seal, handle, .flags = 1));
	EXPECT_EQ(-ENOENT, seal(FD, UNKNOWN_ID));
	close(buffer_export(FD, handle, 0));
	EXPECT_EQ(-EBUSY, seal(FD, handle));
}

/* A foreign buffer is mapped through its owner, and only the owner could make it read-only. */
static void expect_foreign(struct __test_metadata *_metadata, int fd, uint32_t handle, size_t size)
{
	EXPECT_EQ(size, buffer_info(fd, handle).size);
	EXPECT_EQ(DRM_WEFT_BUFFER_FOREIGN, buffer_info(fd, handle).flags);
	EXPECT_EQ(-EINVAL, CALL(fd, BUFFER_MMAP_OFFSET, buffer_mmap_offset, handle));
	EXPECT_EQ(-EINVAL, seal(fd, handle));
}

TEST_F(share, a_udmabuf_is_computed_on_in_place)
{
	int32_t *data;
	int dma_buf = udmabuf_create(100 * PAGE, &data);
	uint32_t handle;

	if (!is_local(FD)) {
		EXPECT_EQ(-EOPNOTSUPP, try_import(FD, dma_buf));
		return;
	}
	handle = buffer_import(FD, dma_buf);
	close(dma_buf);
	expect_foreign(_metadata, FD, handle, 100 * PAGE);
	for (size_t page = 0; page < 100; page += 33) {
		data[page * PAGE / 4] = (int32_t)page;
		EXPECT_EQ(0, try_increment(CLIENT, handle, page * PAGE));
		EXPECT_EQ(page + 1, data[page * PAGE / 4]);
	}
}

TEST_F(share, a_read_only_dma_buf_stays_so)
{
	struct drm_mode_create_dumb dumb = { .width = 1, .height = 1, .bpp = 32 };
	int vgem = open(VGEM_NODE, O_RDWR | O_CLOEXEC), dma_buf;
	uint32_t handle;

	ASSERT_EQ(0, call(vgem, DRM_IOCTL_MODE_CREATE_DUMB, &dumb));
	dma_buf = buffer_export(vgem, dumb.handle, 0);
	if (!is_local(FD)) {
		EXPECT_EQ(-EOPNOTSUPP, try_import(FD, dma_buf));
		return;
	}
	handle = buffer_import(FD, dma_buf);
	EXPECT_EQ(DRM_WEFT_BUFFER_FOREIGN | DRM_WEFT_BUFFER_READ_ONLY,
		  buffer_info(FD, handle).flags);
	EXPECT_EQ(-EACCES, try_increment(CLIENT, handle, 0));
	EXPECT_EQ(0, read_by_job(CLIENT, handle));
}

static void *own_pages(size_t size)
{
	return mmap(NULL, size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int try_pin(int fd, const void *data, uint64_t size, uint32_t flags)
{
	return CALL(fd, BUFFER_USERPTR, buffer_userptr, (uintptr_t)data, size, flags);
}

static int64_t pinned_kib(void)
{
	return value_after(read_text("/proc/self/status"), "VmPin:");
}

TEST_F(share, a_callers_pages_are_computed_on_and_stay_pinned)
{
	int32_t *data = own_pages(2 * PAGE);
	uint32_t handle;

	if (!is_local(FD)) {
		EXPECT_EQ(-EOPNOTSUPP, try_pin(FD, data, PAGE, 0));
		return;
	}
	data[0] = 5;
	handle = buffer_pin(FD, data, 2 * PAGE, 0);
	expect_foreign(_metadata, FD, handle, 2 * PAGE);
	EXPECT_EQ(-EOPNOTSUPP, try_export(FD, handle, 0));
	EXPECT_EQ(0, try_increment(CLIENT, handle, PAGE));
	EXPECT_EQ(1, data[PAGE / 4]);

	munmap(data, 2 * PAGE);
	EXPECT_EQ(5, read_by_job(CLIENT, handle));
	EXPECT_EQ(2 * PAGE / 1024, pinned_kib());
	ASSERT_EQ(0, buffer_close(FD, handle));
	EXPECT_TRUE(EVENTUALLY(!pinned_kib()));
}

TEST_F(share, read_only_pages_are_lent_for_reading_only)
{
	int32_t *data = own_pages(PAGE);
	uint32_t handle;

	data[0] = 9;
	ASSERT_EQ(0, mprotect(data, PAGE, PROT_READ));
	if (!is_local(FD)) {
		EXPECT_EQ(-EOPNOTSUPP, try_pin(FD, data, PAGE, DRM_WEFT_USERPTR_READ_ONLY));
		return;
	}
	EXPECT_EQ(-EFAULT, try_pin(FD, data, PAGE, 0));
	handle = buffer_pin(FD, data, PAGE, DRM_WEFT_USERPTR_READ_ONLY);
	EXPECT_EQ(-EACCES, try_increment(CLIENT, handle, 0));
	EXPECT_EQ(9, read_by_job(CLIENT, handle));
}

TEST_F(share, userptr_refuses_bad_arguments)
{
	char *data = own_pages(4 * PAGE);
	const struct {
		uintptr_t pointer;
		uint64_t size;
		uint32_t flags;
		int err;
	} cases[] = {
		{ (uintptr_t)data, 0, 0, -EINVAL },
		{ (uintptr_t)data, PAGE + 1, 0, -EINVAL },
		{ (uintptr_t)data + 1, PAGE, 0, -EINVAL },
		{ (uintptr_t)data, PAGE, 1 << 1, -EINVAL },
		{ (uintptr_t)data, -PAGE, 0, -ENOMEM },
		{ (uintptr_t)data, 4 * PAGE, 0, -EFAULT }, /* the last page is not mapped */
		{ 0, PAGE, 0, -EFAULT },
		{ -PAGE, 2 * PAGE, 0, -EFAULT },
		{ (uintptr_t)DATA, PAGE, 0, -EFAULT }, /* a buffer's own mapping */
	};

	munmap(data + 3 * PAGE, PAGE);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(is_local(FD) ? cases[i].err : -EOPNOTSUPP,
			  try_pin(FD, (void *)cases[i].pointer, cases[i].size, cases[i].flags))
		TH_LOG("case %zu", i);
	}
	EXPECT_TRUE(EVENTUALLY(!pinned_kib()));
}

TEST_F(share, pins_count_against_the_limit_on_locked_memory)
{
	char *data = own_pages(3 * PAGE);
	uint32_t handle;

	ASSERT_EQ(0, setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 2 * PAGE, 2 * PAGE }));
	EXPECT_EQ(is_local(FD) ? -ENOMEM : -EOPNOTSUPP, try_pin(FD, data, 3 * PAGE, 0));
	if (!is_local(FD))
		return;
	ASSERT_TRUE(EVENTUALLY(!pinned_kib()));
	handle = buffer_pin(FD, data, 2 * PAGE, 0);
	EXPECT_EQ(-ENOMEM, try_pin(FD, data, PAGE, 0));
	ASSERT_EQ(0, buffer_close(FD, handle));
	EXPECT_EQ(0, try_pin(FD, data, PAGE, 0));
}

TEST_HARNESS_MAIN
