// SPDX-License-Identifier: MIT
/* Creating, mapping and freeing buffers. */
#include "fixture.h"

CLIENT_FIXTURE(buffer)

#define RW (PROT_READ | PROT_WRITE)

TEST_F(buffer, rounds_up_to_pages)
{
	struct drm_weft_buffer_create args = { .size = 1 };

	ASSERT_EQ(0, call(FD, DRM_IOCTL_WEFT_BUFFER_CREATE, &args));
	EXPECT_EQ(getpagesize(), args.size);
	EXPECT_EQ(0, buffer_close(FD, args.handle));
	EXPECT_EQ(-EINVAL, buffer_close(FD, args.handle));
}

/* On the PCI link it fills the device, so it can only be made again in the same place. */
TEST_F(buffer, is_reusable_at_once_and_reads_as_zero)
{
	int fd = device_open();
	uint64_t size = is_local(fd) ? 4 << 20 : device_info(fd).shared_memory;

	client_close(CLIENT);
	for (int round = 0; round < 3; round++) {
		struct buffer all = buffer_create_mapped(fd, size);
		size_t count = size / sizeof(*all.data);

		for (size_t i = 0; i < count; i += i < 4096 ? 1 : (count - 4097) / 7) {
			ASSERT_EQ(0, all.data[i]);
			all.data[i] = -1;
		}
		buffer_free(fd, &all);
	}
	close(fd);
}

/* Many small ones, each poisoned whole, so that pages and addresses come round again. */
TEST_F(buffer, never_shows_an_earlier_owners_bytes)
{
	static const char zeros[3 * 4096];

	for (int round = 0; round < 4; round++) {
		struct buffer buffers[8];

		for (size_t i = 0; i < ARRAY_SIZE(buffers); i++) {
			buffers[i] = buffer_create_mapped(FD, sizeof(zeros));
			ASSERT_EQ(0, memcmp(buffers[i].data, zeros, sizeof(zeros)));
			memset(buffers[i].data, 0xa5, sizeof(zeros));
		}
		client_close(CLIENT);
		for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
			munmap(buffers[i].data, buffers[i].size);
		client_open(CLIENT);
	}
}

TEST_F(buffer, has_the_same_distinct_pages_in_every_mapping)
{
	const size_t count = 150 * getpagesize() / sizeof(int32_t);
	struct buffer first = buffer_create_mapped(FD, count * sizeof(int32_t));
	int32_t *second = mmap(NULL, first.size, PROT_READ, MAP_SHARED, FD,
			       (off_t)buffer_offset(FD, first.handle));

	ASSERT_NE(MAP_FAILED, second);
	for (size_t i = count; i--;)
		first.data[i] = (int32_t)i;
	/* What is left of a mapping keeps its place in the buffer. */
	ASSERT_EQ(0, munmap(second, getpagesize()));
	for (size_t i = getpagesize() / sizeof(int32_t); i < count; i++)
		ASSERT_EQ(i, second[i]);
	EXPECT_EQ(0, DATA[0]);
	munmap(second, first.size);
	buffer_free(FD, &first);
}

TEST_F(buffer, outlives_its_handle_while_mapped_or_in_use)
{
	struct gate gate = gate_create(FD);
	struct drm_weft_job job = job_behind(&gate, CLIENT, CLIENT->increment);
	uint64_t seq = submit(FD, QUEUE, &job, 1);

	ASSERT_EQ(0, buffer_close(FD, CLIENT->buffer.handle));
	gate_open(&gate);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, seq));
	EXPECT_EQ(1, DATA[0]);
}

TEST_F(buffer, is_kept_by_a_job_alone)
{
	struct gate gate = gate_create(FD);
	struct drm_weft_job job = job_behind(&gate, CLIENT, CLIENT->increment);
	uint64_t seq = submit(FD, QUEUE, &job, 1);
	struct buffer next;

	buffer_free(FD, &CLIENT->buffer);
	next = buffer_create_mapped(FD, 4096);
	gate_open(&gate);
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, seq));
	EXPECT_EQ(0, next.data[0]);
	buffer_free(FD, &next);
}

TEST_F(buffer, create_refuses_bad_arguments)
{
	EXPECT_EQ(-EINVAL, CALL(FD, BUFFER_CREATE, buffer_create, .size = 0));
	EXPECT_EQ(-EINVAL, CALL(FD, BUFFER_CREATE, buffer_create, .size = 1, .domain = 2));
	EXPECT_EQ(-EINVAL, CALL(FD, BUFFER_CREATE, buffer_create, .size = 1, .flags = 1));
	EXPECT_EQ(-EINVAL, CALL(FD, BUFFER_CREATE, buffer_create, .size = 1, .pad = 1));
	EXPECT_EQ(-ENOMEM, CALL(FD, BUFFER_CREATE, buffer_create, .size = UINT64_MAX));
	EXPECT_EQ(-ENOMEM,
		  CALL(FD, BUFFER_CREATE, buffer_create, device_info(FD).shared_memory + 1));
	EXPECT_EQ(-ENOSPC, CALL(FD, BUFFER_CREATE, buffer_create, device_limits(FD).memory));
	EXPECT_EQ(-EOPNOTSUPP, CALL(FD, BUFFER_CREATE, buffer_create, 1, DRM_WEFT_DOMAIN_ENGINE));
}

TEST_F(buffer, mmap_refuses_bad_arguments)
{
	uint32_t handle = CLIENT->buffer.handle;
	uint64_t offset = buffer_offset(FD, handle);

	EXPECT_EQ(-EINVAL, CALL(FD, BUFFER_MMAP_OFFSET, buffer_mmap_offset, handle, .flags = 1));
	EXPECT_EQ(-ENOENT, CALL(FD, BUFFER_MMAP_OFFSET, buffer_mmap_offset, UNKNOWN_ID));
	EXPECT_EQ(0, try_map(FD, 4096, RW, MAP_SHARED, offset));
	EXPECT_EQ(-EINVAL, try_map(FD, 4096, RW, MAP_PRIVATE, offset));
	EXPECT_EQ(-EINVAL, try_map(FD, getpagesize() + 1, RW, MAP_SHARED, offset));
	EXPECT_EQ(MAP_FAILED, mremap(DATA, 4096, getpagesize() + 1, MREMAP_MAYMOVE));
}

TEST_F(buffer, is_out_of_another_files_reach)
{
	int other = device_open();

	EXPECT_EQ(-ENOENT,
		  CALL(other, BUFFER_MMAP_OFFSET, buffer_mmap_offset, CLIENT->buffer.handle));
	EXPECT_EQ(-EACCES,
		  try_map(other, 4096, RW, MAP_SHARED, buffer_offset(FD, CLIENT->buffer.handle)));
	close(other);
}

TEST_HARNESS_MAIN
