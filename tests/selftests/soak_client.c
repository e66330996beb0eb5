// SPDX-License-Identifier: MIT
/*
 * One client of the soak.
 *
 * A round is a chain of jobs over two queues. Each turns one row of a buffer into the next, so
 * every job leaves a result of its own, which depends on the order of all before it.
 */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "client.h"
#include "random.h"
#include "soak.h"
#include "support/encode.h"

#define ROW 64 /* integers */
#define ROW_BYTES (ROW * sizeof(uint32_t))
#define MAX_JOBS 32 /* of a round */
#define NR_PROGRAMS 3

/* y = x * scale + shift */
struct program {
	uint32_t id;
	uint32_t scale;
	uint32_t shift;
};

struct soaker {
	struct soak *soak;
	uint64_t random;
	unsigned int recoveries; /* when the present round began */
	int fd;
	uint32_t queues[2];
	uint32_t syncobj;
	uint64_t point;
	struct buffer buffer;
	struct program programs[NR_PROGRAMS];
};

/* One queue's part of a round. */
struct batch {
	uint32_t queue;
	uint32_t first; /* the row that its first job reads */
	uint32_t count;
	uint64_t seq;
	const struct program *programs[MAX_JOBS];
};

static bool worker_was_killed(const struct soaker *self)
{
	return self->soak->kills > self->recoveries;
}

/* A call that needs the firmware fails with EIO if the recovery takes long. */
static void call_firmware(struct soaker *self, unsigned long request, void *args, const char *what)
{
	int err;

	while ((err = call(self->fd, request, args)) == -EIO && worker_was_killed(self))
		usleep(100000);
	must(err, what);
}

static uint32_t *row(const struct soaker *self, uint32_t index)
{
	return (uint32_t *)self->buffer.data + (size_t)index * ROW;
}

static void renew_program(struct soaker *self, struct program *program)
{
	const uint32_t scale = random_next(&self->random) | 1, shift = random_next(&self->random);
	const struct weft_cmd_view views[] = { DENSE(0, ROW_BYTES, WEFT_CMD_U32, ROW),
					       DENSE(0, 0, WEFT_CMD_U32, ROW) };
	const struct weft_expr_step steps[] = {
		{ .op = WEFT_EXPR_CONST, .type = WEFT_CMD_U32, .imm = scale },
		{ .op = WEFT_EXPR_MUL, .type = WEFT_CMD_U32, .args = { 0, 1 } },
		{ .op = WEFT_EXPR_CONST, .type = WEFT_CMD_U32, .imm = shift },
		{ .op = WEFT_EXPR_ADD, .type = WEFT_CMD_U32, .args = { 2, 3 } },
	};
	struct drm_weft_program_create args = {};
	struct encoder encoder;

	if (program->id)
		must(CALL(self->fd, PROGRAM_DESTROY, destroy, program->id), "destroy a program");
	encoder_init(&encoder, 1);
	encode_expr(&encoder, views, 2, steps, 4);
	args.pointer = (uintptr_t)encoder.code;
	args.size = encoder.size;
	call_firmware(self, DRM_IOCTL_WEFT_PROGRAM_CREATE, &args, "create a program");
	encoder_free(&encoder);
	*program = (struct program){ args.id, scale, shift };
}

/* The new buffer's memory has most likely held another client's rows. */
static void renew_buffer(struct soaker *self)
{
	struct drm_weft_buffer_create args = {
		.size = (MAX_JOBS + 1) * ROW_BYTES + random_below(&self->random, 32768),
	};
	struct buffer *buffer = &self->buffer;

	if (buffer->handle)
		buffer_free(self->fd, buffer);
	call_firmware(self, DRM_IOCTL_WEFT_BUFFER_CREATE, &args, "create a buffer");
	*buffer = (struct buffer){ .handle = args.handle, .size = args.size };
	buffer->data = mmap(NULL, args.size, PROT_READ | PROT_WRITE, MAP_SHARED, self->fd,
			    (off_t)buffer_offset(self->fd, args.handle));
	if (buffer->data == MAP_FAILED)
		err(EXIT_FAILURE, "map a buffer");
	for (size_t i = 0; i < args.size / sizeof(*buffer->data); i++)
		if (buffer->data[i])
			errx(EXIT_FAILURE, "a new buffer is not zero at byte %zu", 4 * i);
}

static void submit_batch(struct soaker *self, struct batch *batch, const struct drm_weft_sync *wait,
			 const struct drm_weft_sync *signal)
{
	struct drm_weft_region regions[MAX_JOBS];
	struct drm_weft_job jobs[MAX_JOBS] = {};
	struct drm_weft_submit args = { batch->queue, .jobs = DRM_WEFT_ARRAY(jobs, batch->count) };

	for (uint32_t i = 0; i < batch->count; i++) {
		batch->programs[i] = &self->programs[random_below(&self->random, NR_PROGRAMS)];
		regions[i] =
			(struct drm_weft_region){ self->buffer.handle, DRM_WEFT_REGION_WRITE,
						  (batch->first + i) * ROW_BYTES, 2 * ROW_BYTES };
		jobs[i] = (struct drm_weft_job){ batch->programs[i]->id, DRM_WEFT_JOB_CHAINED,
						 DRM_WEFT_ARRAY(&regions[i], 1) };
	}
	jobs[0].waits = (struct drm_weft_array)DRM_WEFT_ARRAY(wait, !!wait);
	jobs[batch->count - 1].signals = (struct drm_weft_array)DRM_WEFT_ARRAY(signal, !!signal);
	call_firmware(self, DRM_IOCTL_WEFT_SUBMIT, &args, "submit");
	batch->seq = args.seq;
}

static int export_last_job(struct soaker *self, const struct batch *batch)
{
	return job_export(self->fd, batch->queue, batch->seq + batch->count - 1);
}

/* The second batch waits for the first, in one of the ways that there are. */
static void submit_round(struct soaker *self, struct batch batches[static 2])
{
	struct drm_weft_sync sync = { DRM_WEFT_SYNC_TIMELINE, 0, self->syncobj, 0, ++self->point };
	uint32_t way = random_below(&self->random, 3);
	int fence = -1;

	submit_batch(self, &batches[0], NULL, &sync);
	if (way == 1) {
		sync = (struct drm_weft_sync){ DRM_WEFT_SYNC_BATCH, 0, batches[0].queue, 0,
					       batches[0].seq + batches[0].count - 1 };
	} else if (way == 2) {
		fence = export_last_job(self, &batches[0]);
		sync = (struct drm_weft_sync){ DRM_WEFT_SYNC_FILE, 0, fence };
	}
	submit_batch(self, &batches[1], &sync, NULL);
	if (fence >= 0)
		close(fence);

	fence = export_last_job(self, &batches[1]);
	dup2(fence, SOAK_FENCE_FD);
	close(fence);
}

static int64_t deadline(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (now.tv_sec + SOAK_PATIENCE_S) * 1000000000LL;
}

/* Returns how many of its jobs succeeded. */
static uint32_t finish_batch(struct soaker *self, const struct batch *batch)
{
	const struct drm_weft_ack_range all = { batch->queue, batch->count, batch->seq };
	struct drm_weft_wait wait = { batch->queue, DRM_WEFT_WAIT_BATCH,
				      batch->seq + batch->count - 1, deadline() };

	must(call(self->fd, DRM_IOCTL_WEFT_WAIT, &wait), "wait for a job");
	must(CALL(self->fd, ACK, ack, DRM_WEFT_ARRAY(&all, 1)), "acknowledge jobs");
	if (wait.fault.code == WEFT_FAULT_NONE)
		return batch->count;
	if (!worker_was_killed(self) ||
	    (wait.fault.code != WEFT_FAULT_WATCHDOG && wait.fault.code != WEFT_FAULT_DEPENDENCY))
		errx(EXIT_FAILURE, "a job failed with fault %u for no reason", wait.fault.code);
	must(CALL(self->fd, WAIT_RESET, wait_reset, deadline()), "wait for the reset");
	return wait.fault_seq - batch->seq;
}

/* Brings @expected, a copy of the batch's first row, along through @count jobs. */
static void check_rows(struct soaker *self, const struct batch *batch, uint32_t count,
		       uint32_t expected[static ROW])
{
	for (uint32_t job = 0; job < count; job++) {
		const struct program *program = batch->programs[job];

		for (int i = 0; i < ROW; i++)
			expected[i] = expected[i] * program->scale + program->shift;
		if (memcmp(expected, row(self, batch->first + job + 1), ROW_BYTES) != 0)
			errx(EXIT_FAILURE, "job %u of a round gave a wrong result",
			     batch->first + job);
	}
	self->soak->checked += count;
	self->soak->lost += batch->count - count;
}

static void run_round(struct soaker *self)
{
	const uint32_t turn = random_below(&self->random, 2);
	const uint32_t count = 1 + random_below(&self->random, MAX_JOBS / 2);
	struct batch batches[2] = {
		{ self->queues[turn], 0, count },
		{ self->queues[!turn], count, 1 + random_below(&self->random, MAX_JOBS / 2) },
	};
	struct pollfd fence = { .fd = SOAK_FENCE_FD, .events = POLLIN };
	uint32_t expected[ROW], done[2];

	for (int i = 0; i < ROW; i++)
		row(self, 0)[i] = expected[i] = random_next(&self->random);
	submit_round(self, batches);
	if (turn && poll(&fence, 1, SOAK_PATIENCE_S * 1000) != 1)
		errx(EXIT_FAILURE, "a fence hung");
	done[1] = finish_batch(self, &batches[1]);
	done[0] = finish_batch(self, &batches[0]);
	if ((sync_file_status(SOAK_FENCE_FD) == 1) != (done[1] == batches[1].count))
		errx(EXIT_FAILURE, "a fence and its job's status disagree");

	check_rows(self, &batches[0], done[0], expected);
	/* A timeline may forget a failure, and the second batch then ran on a stale row. */
	check_rows(self, &batches[1], done[0] == count ? done[1] : 0, expected);
}

void soak_client(struct soak *soak, uint64_t seed)
{
	struct soaker self = { soak, seed, soak->recoveries, device_open() };
	uint32_t context = context_create(self.fd);

	for (int i = 0; i < 2; i++) {
		struct drm_weft_queue_create args = { context,
						      -(int)random_below(&self.random, 2) };

		call_firmware(&self, DRM_IOCTL_WEFT_QUEUE_CREATE, &args, "create a queue");
		self.queues[i] = args.id;
	}
	self.syncobj = syncobj_create(self.fd);
	for (int i = 0; i < NR_PROGRAMS; i++)
		renew_program(&self, &self.programs[i]);
	renew_buffer(&self);

	while (!soak->stop) {
		uint32_t choice = random_below(&self.random, 32);

		self.recoveries = soak->recoveries;
		if (choice < NR_PROGRAMS)
			renew_program(&self, &self.programs[choice]);
		else if (choice < 2 * NR_PROGRAMS)
			renew_buffer(&self);
		run_round(&self);
	}
}
