// SPDX-License-Identifier: MIT
/* The caller's memory, seals, dma-bufs and sync_files: each works, or is refused as documented. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "device_fixture.h"

static bool has(struct weft_device *device, uint32_t feature)
{
	return info_of(device).features & feature;
}

/* Steps @from into @to, on a queue of their device. */
static int step_into(struct weft_buffer *to, struct weft_buffer *from, struct weft_fence *after)
{
	const struct weft_region regions[] = { { to, 0, BYTES, WEFT_REGION_WRITE },
					       { from, 0, BYTES } };
	struct weft_job job = { sizeof(job),  load_step(weft_buffer_device(to)), regions, 2, &after,
				after != NULL };
	struct weft_queue *queue;
	int err;

	MUST(weft_queue_create(weft_buffer_device(to), NULL, &queue));
	err = weft_queue_run(queue, &job, 1);
	weft_queue_release(queue);
	weft_program_release(job.program);
	return err;
}

static uint32_t *new_pages(void)
{
	return mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

TEST_F(device, features_follow_the_link)
{
	const struct weft_device_info info = info_of(self->device);

	EXPECT_EQ(strcmp(info.link, "pci") != 0, has(self->device, WEFT_DEVICE_WRAPS));
	EXPECT_EQ(strcmp(info.link, "embedded") != 0, has(self->device, WEFT_DEVICE_SHARES));
	EXPECT_EQ(!strcmp(info.link, "local"), has(self->device, WEFT_DEVICE_IMPORTS));
}

TEST_F(device, jobs_work_in_the_caller_s_memory_where_the_link_can)
{
	uint32_t *pages = new_pages(), *data = pages + 1012, *mapped;
	struct weft_buffer *buffer;

	if (!has(self->device, WEFT_DEVICE_WRAPS)) {
		EXPECT_ERROR(-ENOTSUP, "cannot reach",
			     weft_buffer_wrap(self->device, data, BYTES, 0, &buffer));
		return;
	}
	ASSERT_EQ(0, weft_buffer_wrap(self->device, data, BYTES, WEFT_BUFFER_COPY, &buffer));
	EXPECT_EQ(0, weft_buffer_flags(buffer));
	ASSERT_EQ(0, weft_buffer_map(buffer, (void **)&mapped));
	EXPECT_EQ(data, mapped);
	data[0] = 5;
	EXPECT_EQ(0, step_into(buffer, buffer, NULL));
	EXPECT_ERROR(-EINVAL, "caller's memory", weft_buffer_seal(buffer));
	weft_buffer_release(buffer);
	EXPECT_EQ(stepped(5, 1), data[0]);
	EXPECT_EQ(stepped(0, 1), data[COUNT - 1]);
	EXPECT_EQ(0, data[-1] | data[COUNT]);
}

TEST_F(device, memory_that_cannot_be_shared_is_copied_on_request)
{
	uint32_t *data = new_pages() + 1;
	struct weft_buffer *buffer;

	data[0] = 5;
	EXPECT_EQ(-ENOTSUP, weft_buffer_wrap(self->device, data, BYTES, 0, &buffer));
	ASSERT_EQ(0, weft_buffer_wrap(self->device, data, BYTES, WEFT_BUFFER_COPY, &buffer));
	EXPECT_EQ(WEFT_BUFFER_COPY, weft_buffer_flags(buffer));
	data[1] = 6;
	EXPECT_EQ(0, weft_buffer_flush(buffer, 4, 4));
	EXPECT_EQ(0, step_into(buffer, buffer, NULL));
	EXPECT_EQ(0, weft_buffer_refresh(buffer, 0, 8));
	EXPECT_EQ(stepped(5, 1), data[0]);
	EXPECT_EQ(stepped(6, 1), data[1]);
	EXPECT_EQ(0, data[2]);
	EXPECT_ERROR(-ERANGE, "leave a buffer", weft_buffer_flush(buffer, 4, BYTES));
	EXPECT_ERROR(-ERANGE, "leave a buffer", weft_buffer_refresh(buffer, 4, -4));
	weft_buffer_release(buffer);
}

TEST_F(device, read_only_memory_is_only_read)
{
	uint32_t *data = new_pages();
	struct weft_buffer *buffer;

	data[0] = 5;
	ASSERT_EQ(0, mprotect(data, 1 << 16, PROT_READ));
	ASSERT_EQ(0, weft_buffer_wrap(self->device, data, BYTES,
				      WEFT_BUFFER_READ_ONLY | WEFT_BUFFER_COPY, &buffer));
	EXPECT_ERROR(-EACCES, "read-only", step_into(buffer, buffer, NULL));
	EXPECT_EQ(0, step_into(self->a.buffer, buffer, NULL));
	EXPECT_EQ(0, weft_buffer_refresh(buffer, 0, BYTES));
	EXPECT_EQ(stepped(5, 1), self->a.data[0]);
	weft_buffer_release(buffer);
}

TEST_F(device, wrapping_checks_its_arguments)
{
	struct weft_buffer *buffer;
	char byte;

	EXPECT_ERROR(-EINVAL, "flags",
		     weft_buffer_wrap(self->device, &byte, 1, WEFT_BUFFER_ENGINE, &buffer));
	EXPECT_ERROR(-EINVAL, "no 1 bytes", weft_buffer_wrap(self->device, NULL, 1, 0, &buffer));
	EXPECT_ERROR(-EINVAL, "bytes at", weft_buffer_wrap(self->device, &byte, -1, 0, &buffer));
	ASSERT_EQ(0, weft_buffer_wrap(self->device, &byte, 0, 0, &buffer));
	EXPECT_EQ(0, weft_buffer_size(buffer));
	weft_buffer_release(buffer);
}

TEST_F(device, a_sealed_buffer_keeps_its_address_and_takes_no_writes)
{
	self->a.data[0] = 5;
	ASSERT_EQ(0, weft_buffer_seal(self->a.buffer));
	EXPECT_EQ(0, weft_buffer_seal(self->a.buffer));
	EXPECT_EQ(WEFT_BUFFER_READ_ONLY, weft_buffer_flags(self->a.buffer));
	EXPECT_ERROR(-EACCES, "read-only", step_into(self->a.buffer, self->b.buffer, NULL));
	EXPECT_EQ(0, step_into(self->b.buffer, self->a.buffer, NULL));
	EXPECT_EQ(5, self->a.data[0]);
	EXPECT_EQ(stepped(5, 1), self->b.data[0]);
}

/* Checks the refusals of a device that cannot share, and says whether this is one. */
static bool refuses_to_share(struct __test_metadata *_metadata, FIXTURE_DATA(device) * self)
{
	struct weft_job job = job_on(self->step, &self->a);
	struct weft_fence *fence, *imported;
	struct weft_buffer *buffer;
	int fd;

	if (has(self->device, WEFT_DEVICE_SHARES))
		return false;
	MUST(weft_queue_submit(self->queue, &job, 1, &fence));
	EXPECT_ERROR(-ENOTSUP, "accel node", weft_buffer_export(self->a.buffer, &fd));
	EXPECT_ERROR(-ENOTSUP, "accel node", weft_buffer_import(self->device, 0, &buffer));
	EXPECT_ERROR(-ENOTSUP, "accel node", weft_fence_export(fence, &fd));
	EXPECT_ERROR(-ENOTSUP, "accel node", weft_fence_import(self->device, 0, &imported));
	MUST(finish(fence));
	return true;
}

TEST_F(device, a_dma_buf_is_the_same_memory_to_another_handle)
{
	struct weft_buffer *theirs, *again;
	struct weft_device *second;
	int fd;

	if (refuses_to_share(_metadata, self))
		return;
	second = open_chosen();
	ASSERT_EQ(0, weft_buffer_export(self->a.buffer, &fd));
	ASSERT_EQ(0, weft_buffer_import(second, fd, &theirs));
	ASSERT_EQ(0, weft_buffer_import(second, fd, &again));
	EXPECT_EQ(theirs, again);
	weft_buffer_release(again);
	ASSERT_EQ(0, weft_buffer_import(self->device, fd, &again));
	EXPECT_EQ(self->a.buffer, again);
	weft_buffer_release(again);
	close(fd);

	EXPECT_ERROR(-EBUSY, "exported", weft_buffer_seal(self->a.buffer));
	self->a.data[0] = 5;
	EXPECT_EQ(0, step_into(theirs, theirs, NULL));
	EXPECT_EQ(stepped(5, 1), self->a.data[0]);
	fd = open("/dev/null", O_RDONLY);
	EXPECT_ERROR(-EINVAL, "not a dma-buf", weft_buffer_import(second, fd, &again));
	close(fd);
	weft_buffer_release(theirs);
	weft_device_release(second);
}

TEST_F(device, a_seal_holds_for_whoever_imports)
{
	struct weft_device *second;
	struct weft_buffer *theirs;
	uint32_t *data;
	int fd;

	if (refuses_to_share(_metadata, self))
		return;
	second = open_chosen();
	self->a.data[0] = 5;
	ASSERT_EQ(0, weft_buffer_seal(self->a.buffer));
	ASSERT_EQ(0, weft_buffer_export(self->a.buffer, &fd));
	ASSERT_EQ(0, weft_buffer_import(second, fd, &theirs));
	close(fd);
	EXPECT_EQ(WEFT_BUFFER_READ_ONLY, weft_buffer_flags(theirs));
	EXPECT_EQ(-EACCES, step_into(theirs, theirs, NULL));
	ASSERT_EQ(0, weft_buffer_map(theirs, (void **)&data));
	EXPECT_EQ(5, data[0]);
	EXPECT_EQ(-1, mprotect(data, 1, PROT_READ | PROT_WRITE));
	weft_buffer_release(theirs);
	weft_device_release(second);
}

struct importer {
	struct weft_device *device;
	int fd;
};

static void *import_often(void *context)
{
	const struct importer *importer = context;
	struct weft_buffer *buffer;
	void *data;

	for (int i = 0; i < 200; i++) {
		MUST(weft_buffer_import(importer->device, importer->fd, &buffer));
		MUST(weft_buffer_map(buffer, &data));
		weft_buffer_release(buffer);
	}
	return NULL;
}

TEST_F(device, an_import_may_race_with_the_release_of_the_same_dma_buf)
{
	struct importer importer;
	pthread_t thread;

	if (refuses_to_share(_metadata, self))
		return;
	importer.device = open_chosen();
	ASSERT_EQ(0, weft_buffer_export(self->a.buffer, &importer.fd));
	ASSERT_EQ(0, pthread_create(&thread, NULL, import_often, &importer));
	import_often(&importer);
	EXPECT_EQ(0, pthread_join(thread, NULL));
	close(importer.fd);
	weft_device_release(importer.device);
}

/* A dma-buf over a memfd that starts with @first. */
static int new_udmabuf(uint32_t first)
{
	int memory = memfd_create("pages", MFD_ALLOW_SEALING), node = open("/dev/udmabuf", O_RDWR);
	int fd;

	MUST(node < 0 || ftruncate(memory, 1 << 16) || write(memory, &first, 4) != 4 ||
	     fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
	fd = ioctl(node, UDMABUF_CREATE, &(struct udmabuf_create){ memory, .size = 1 << 16 });
	close(memory);
	close(node);
	return fd;
}

TEST_F(device, another_device_s_dma_buf_is_taken_on_the_local_link)
{
	struct weft_buffer *buffer;
	uint32_t *data;
	int fd;

	if (refuses_to_share(_metadata, self))
		return;
	fd = new_udmabuf(5);
	if (has(self->device, WEFT_DEVICE_IMPORTS)) {
		ASSERT_EQ(0, weft_buffer_import(self->device, fd, &buffer));
		EXPECT_EQ(1 << 16, weft_buffer_size(buffer));
		EXPECT_EQ(0, step_into(buffer, buffer, NULL));
		ASSERT_EQ(0, weft_buffer_map(buffer, (void **)&data));
		EXPECT_EQ(stepped(5, 1), data[0]);
		weft_buffer_release(buffer);
	} else {
		EXPECT_EQ(-ENOTSUP, weft_buffer_import(self->device, fd, &buffer));
	}
	close(fd);
}

/* Submits on the fixture's device, and gives the fence as @device's, through a sync_file. */
static struct weft_fence *pass_on(struct weft_queue *queue, const struct weft_job *jobs,
				  size_t nr_jobs, struct weft_device *device)
{
	struct weft_fence *fence;
	int fd;

	MUST(weft_queue_submit(queue, jobs, nr_jobs, &fence));
	MUST(weft_fence_export(fence, &fd));
	weft_fence_release(fence);
	MUST(weft_fence_import(device, fd, &fence));
	close(fd);
	return fence;
}

TEST_F(device, a_sync_file_orders_the_jobs_of_two_handles)
{
	struct weft_job endless = job_on(load_busy(self->device, 1 << 30), &self->b);
	struct weft_job job = job_on(self->step, &self->a);
	struct weft_fence *gate, *imported;
	struct weft_device *second;
	struct weft_buffer *theirs;
	int fd;

	if (refuses_to_share(_metadata, self))
		goto out;
	second = open_chosen();
	ASSERT_EQ(0, weft_buffer_export(self->a.buffer, &fd));
	ASSERT_EQ(0, weft_buffer_import(second, fd, &theirs));
	EXPECT_ERROR(-EINVAL, "not a sync_file", weft_fence_import(second, fd, &imported));
	close(fd);
	ASSERT_EQ(0, weft_queue_submit(self->queue, &endless, 1, &gate));
	imported = pass_on(self->queue, &job, 1, second);
	EXPECT_EQ(second, weft_fence_device(imported));
	EXPECT_EQ(-ETIME, weft_fence_wait(imported, 1000000));
	EXPECT_ERROR(-ENOTSUP, "imported", weft_fence_cancel(imported));
	ASSERT_EQ(0, weft_fence_fd(imported, &fd));
	EXPECT_FALSE(readable(fd, 0));

	EXPECT_EQ(0, weft_fence_cancel(gate));
	EXPECT_EQ(0, step_into(theirs, theirs, imported));
	EXPECT_EQ(stepped(0, 2), self->a.data[0]);
	EXPECT_TRUE(readable(fd, -1));
	EXPECT_EQ(0, finish(imported));
	close(fd);
	weft_fence_release(gate);
	weft_buffer_release(theirs);
	weft_device_release(second);
out:
	weft_program_release(endless.program);
}

TEST_F(device, a_failure_anywhere_in_a_batch_passes_through_a_sync_file)
{
	struct weft_job jobs[] = { job_on(self->failure, &self->b), job_on(self->step, &self->b) };
	struct weft_fence *imported;

	if (refuses_to_share(_metadata, self))
		return;
	EXPECT_ERROR(-ERANGE, "imported", finish(pass_on(self->queue, jobs, 1, self->device)));
	for (int chained = 0; chained < 2; chained++) {
		jobs[1].flags = chained ? WEFT_JOB_CHAINED : 0;
		imported = pass_on(self->queue, jobs, 2, self->device);
		EXPECT_EQ(-ECANCELED, step_into(self->a.buffer, self->a.buffer, imported));
		EXPECT_EQ(-ECANCELED, finish(imported));
	}
}

TEST_HARNESS_MAIN
