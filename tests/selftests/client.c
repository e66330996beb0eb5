// SPDX-License-Identifier: MIT
/* A small client of the driver, on bare ioctls. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client.h"
#include "support/encode.h"

void must(int err, const char *what)
{
	if (err < 0)
		errx(EXIT_FAILURE, "%s: %s", what, strerror(-err));
}

int call(int fd, unsigned long request, void *args)
{
	return ioctl(fd, request, args) ? -errno : 0;
}

int device_open(void)
{
	int fd = open(DEVICE_NODE, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		err(EXIT_FAILURE, DEVICE_NODE);
	return fd;
}

struct drm_weft_device_info device_info(int fd)
{
	struct drm_weft_device_info info = {};

	must(CALL(fd, QUERY, query, .type = DRM_WEFT_QUERY_DEVICE, .pointer = (uintptr_t)&info,
		  .size = sizeof(info)),
	     "query the device");
	return info;
}

struct drm_weft_limits device_limits(int fd)
{
	struct drm_weft_limits limits = {};

	must(CALL(fd, QUERY, query, .type = DRM_WEFT_QUERY_LIMITS, .pointer = (uintptr_t)&limits,
		  .size = sizeof(limits)),
	     "query the limits");
	return limits;
}

struct drm_weft_tenant_info tenant_info(int fd)
{
	struct drm_weft_tenant_info info = {};

	must(CALL(fd, QUERY, query, DRM_WEFT_QUERY_TENANT, 0, (uintptr_t)&info, sizeof(info)),
	     "query the tenant");
	return info;
}

bool is_local(int fd)
{
	return device_info(fd).link == DRM_WEFT_LINK_LOCAL;
}

uint32_t buffer_create(int fd, uint64_t size)
{
	struct drm_weft_buffer_create args = { .size = size };

	must(call(fd, DRM_IOCTL_WEFT_BUFFER_CREATE, &args), "create a buffer");
	return args.handle;
}

uint64_t buffer_offset(int fd, uint32_t handle)
{
	struct drm_weft_buffer_mmap_offset args = { .handle = handle };

	must(call(fd, DRM_IOCTL_WEFT_BUFFER_MMAP_OFFSET, &args), "get a buffer's offset");
	return args.offset;
}

struct buffer buffer_create_mapped(int fd, uint64_t size)
{
	struct buffer buffer = { .handle = buffer_create(fd, size), .size = size };

	buffer.data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			   (off_t)buffer_offset(fd, buffer.handle));
	if (buffer.data == MAP_FAILED)
		err(EXIT_FAILURE, "map a buffer");
	return buffer;
}

uint32_t buffer_pin(int fd, const void *data, uint64_t size, uint32_t flags)
{
	struct drm_weft_buffer_userptr args = { (uintptr_t)data, size, flags };

	must(call(fd, DRM_IOCTL_WEFT_BUFFER_USERPTR, &args), "pin pages");
	return args.handle;
}

struct drm_weft_buffer_info buffer_info(int fd, uint32_t handle)
{
	struct drm_weft_buffer_info info = {};

	must(CALL(fd, QUERY, query, DRM_WEFT_QUERY_BUFFER, handle, (uintptr_t)&info, sizeof(info)),
	     "query a buffer");
	return info;
}

int buffer_export(int fd, uint32_t handle, uint32_t flags)
{
	struct drm_prime_handle args = { handle, flags | DRM_CLOEXEC };

	must(call(fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args), "export a buffer");
	return args.fd;
}

uint32_t buffer_import(int fd, int dma_buf)
{
	struct drm_prime_handle args = { .fd = dma_buf };

	must(call(fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args), "import a dma-buf");
	return args.handle;
}

int try_import(int fd, int dma_buf)
{
	return call(fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &(struct drm_prime_handle){ .fd = dma_buf });
}

int try_map(int fd, uint64_t size, int protection, int flags, uint64_t offset)
{
	void *data = mmap(NULL, size, protection, flags, fd, (off_t)offset);

	return data == MAP_FAILED ? -errno : munmap(data, size);
}

int buffer_close(int fd, uint32_t handle)
{
	return call(fd, DRM_IOCTL_GEM_CLOSE, &(struct drm_gem_close){ .handle = handle });
}

void buffer_free(int fd, struct buffer *buffer)
{
	munmap(buffer->data, buffer->size);
	must(buffer_close(fd, buffer->handle), "close a buffer");
	*buffer = (struct buffer){};
}

uint32_t program_create(int fd, const void *code, uint64_t size)
{
	struct drm_weft_program_create args = { .pointer = (uintptr_t)code, .size = size };

	must(call(fd, DRM_IOCTL_WEFT_PROGRAM_CREATE, &args), "create a program");
	return args.id;
}

uint32_t context_create(int fd)
{
	struct drm_weft_context_create args = {};

	must(call(fd, DRM_IOCTL_WEFT_CONTEXT_CREATE, &args), "create a context");
	return args.id;
}

uint32_t queue_create(int fd, uint32_t context)
{
	struct drm_weft_queue_create args = { .context = context };

	must(call(fd, DRM_IOCTL_WEFT_QUEUE_CREATE, &args), "create a queue");
	return args.id;
}

static uint32_t load(int fd, struct encoder *encoder)
{
	uint32_t program = program_create(fd, encoder->code, encoder->size);

	encoder_free(encoder);
	return program;
}

static uint32_t load_increment(int fd, struct weft_cmd_view view)
{
	const struct weft_expr_step steps[] = {
		{ .op = WEFT_EXPR_CONST, .type = WEFT_CMD_I32, .imm = 1 },
		{ .op = WEFT_EXPR_ADD, .type = WEFT_CMD_I32, .args = { 0, 1 } },
	};
	struct encoder encoder;

	encoder_init(&encoder, 1);
	encode_expr(&encoder, (struct weft_cmd_view[]){ view, view }, 2, steps, 2);
	return load(fd, &encoder);
}

static uint32_t load_bad_index(int fd)
{
	const struct weft_expr_step index = { WEFT_EXPR_CONST, WEFT_CMD_I32, .imm = 99 };
	const struct weft_cmd_view views[] = {
		DENSE(0, 1024, WEFT_CMD_I32, 1),
		DENSE(0, 2048, WEFT_CMD_I32, 1, 4),
		DENSE(0, 3072, WEFT_CMD_I32, 1),
	};
	const struct encode_command gather = { WEFT_KERNEL_GATHER, .nr_views = 3, .views = views };
	struct encoder encoder;

	encoder_init(&encoder, 1);
	encode_expr(&encoder, &views[2], 1, &index, 1);
	encode(&encoder, &gather);
	return load(fd, &encoder);
}

void client_open(struct client *client)
{
	client_adopt(client, device_open());
}

void client_adopt(struct client *client, int fd)
{
	const struct weft_cmd_view one_place = { .type = WEFT_CMD_I32,
						 .rank = 2,
						 .shape = { 1 << 20, 1 << 20 } };

	client->fd = fd;
	client->context = context_create(fd);
	client->queue = queue_create(fd, client->context);
	client->buffer = buffer_create_mapped(fd, 4096);
	client->region = (struct drm_weft_region){ client->buffer.handle, DRM_WEFT_REGION_WRITE,
						   .size = client->buffer.size };
	client->increment = load_increment(fd, DENSE(0, 0, WEFT_CMD_I32, COUNT));
	client->bad_index = load_bad_index(fd);
	client->endless = load_increment(fd, one_place);
}

/* A mapping holds the file open, so it goes too. Closing twice is harmless. */
void client_close(struct client *client)
{
	if (client->buffer.data)
		munmap(client->buffer.data, client->buffer.size);
	if (client->fd >= 0)
		close(client->fd);
	*client = (struct client){ .fd = -1 };
}

struct drm_weft_job job_of(struct client *client, uint32_t program)
{
	return (struct drm_weft_job){ program, .regions = DRM_WEFT_ARRAY(&client->region, 1) };
}

uint64_t submit(int fd, uint32_t queue, const struct drm_weft_job *jobs, uint32_t count)
{
	struct drm_weft_submit args = { .queue = queue, .jobs = DRM_WEFT_ARRAY(jobs, count) };

	must(call(fd, DRM_IOCTL_WEFT_SUBMIT, &args), "submit");
	return args.seq;
}

uint64_t submit_one(struct client *client, uint32_t queue, uint32_t program)
{
	struct drm_weft_job job = job_of(client, program);

	return submit(client->fd, queue, &job, 1);
}

uint64_t keep_busy(struct client *client)
{
	struct drm_weft_job jobs[32];
	const uint32_t count = sizeof(jobs) / sizeof(*jobs);

	for (uint32_t i = 0; i < count; i++)
		jobs[i] = job_of(client, client->endless);
	return submit(client->fd, client->queue, jobs, count) + count - 1;
}

int try_submit(struct client *client, const struct drm_weft_job *job)
{
	return CALL(client->fd, SUBMIT, submit, client->queue, .jobs = DRM_WEFT_ARRAY(job, 1));
}

struct drm_weft_wait wait_status(int fd, uint32_t queue, uint64_t seq, uint32_t flags)
{
	struct drm_weft_wait args = { queue, flags, seq, .deadline_ns = INT64_MAX };

	must(call(fd, DRM_IOCTL_WEFT_WAIT, &args), "wait");
	return args;
}

uint32_t wait_fault(int fd, uint32_t queue, uint64_t seq)
{
	return wait_status(fd, queue, seq, 0).fault.code;
}

uint32_t run_one(struct client *client, uint32_t program)
{
	return wait_fault(client->fd, client->queue, submit_one(client, client->queue, program));
}

int job_export(int fd, uint32_t queue, uint64_t seq)
{
	struct drm_weft_job_export args = { queue, .seq = seq };

	must(call(fd, DRM_IOCTL_WEFT_JOB_EXPORT, &args), "export a job");
	return args.fd;
}

int poll_job(int fd, uint32_t queue, uint64_t seq)
{
	return CALL(fd, WAIT, wait, .queue = queue, .seq = seq);
}

uint32_t syncobj_create(int fd)
{
	struct drm_syncobj_create args = {};

	must(call(fd, DRM_IOCTL_SYNCOBJ_CREATE, &args), "create a syncobj");
	return args.handle;
}

int syncobj_export(int fd, uint32_t syncobj)
{
	struct drm_syncobj_handle args = {
		.handle = syncobj,
		.flags = DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE,
	};

	must(call(fd, DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, &args), "export a sync_file");
	return args.fd;
}

uint32_t syncobj_import(int fd, int sync_file)
{
	struct drm_syncobj_handle args = {
		.handle = syncobj_create(fd),
		.flags = DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
		.fd = sync_file,
	};

	must(call(fd, DRM_IOCTL_SYNCOBJ_FD_TO_HANDLE, &args), "import a sync_file");
	return args.handle;
}

int submit_exported(int fd, uint32_t queue, struct drm_weft_job job)
{
	struct drm_weft_sync signal = { DRM_WEFT_SYNC_BINARY, .handle = syncobj_create(fd) };

	job.signals = (struct drm_weft_array)DRM_WEFT_ARRAY(&signal, 1);
	submit(fd, queue, &job, 1);
	return syncobj_export(fd, signal.handle);
}

int sync_file_status(int sync_file)
{
	struct sync_file_info info = {};

	must(call(sync_file, SYNC_IOC_FILE_INFO, &info), "read a sync_file");
	return info.status;
}

int sync_file_wait(int sync_file)
{
	if (poll(&(struct pollfd){ .fd = sync_file, .events = POLLIN }, 1, -1) != 1)
		err(EXIT_FAILURE, "poll a sync_file");
	return sync_file_status(sync_file);
}
