/* SPDX-License-Identifier: MIT */
/* What the HIP engine's tests share. Set-up that is not what a test is about aborts if it fails. */
#ifndef WEFT_TEST_HIP_RIG_H
#define WEFT_TEST_HIP_RIG_H

#include <weft/device.h>

#include "support/encode.h"
#include "support/must.h"

/* The double is slow, and more so under a sanitizer. */
#define RIG_TIMEOUT_S 600
/* hipErrorIllegalAddress, on both makes of GPU. */
#define RIG_ILLEGAL_ADDRESS 700

/* A device with the HIP engine: $WEFT_DEVICE, or else the embedded one. */
int rig_try_open(struct weft_device **device);

/* Such a device and a queue. It owns what the calls below make, until rig_close(). */
struct rig {
	struct weft_device *device;
	struct weft_queue *queue;
	struct weft_buffer *buffers[512];
	struct weft_program *programs[512];
	size_t nr_buffers, nr_programs;
};

void rig_open(struct rig *rig);
void rig_close(struct rig *rig);

/* Writable regions of @count 32-bit words. A shared one's word i is @first + i. */
struct weft_region rig_engine(struct rig *rig, size_t count);
struct weft_region rig_shared(struct rig *rig, size_t count, uint32_t first);
uint32_t *rig_words(struct weft_region region);

/* Frees the encoder. */
struct weft_program *rig_load(struct rig *rig, struct encoder *encoder);

#define WORDS(slot, first, count) DENSE(slot, 4 * (uint64_t)(first), WEFT_CMD_U32, count)

/* out = a * 3 + b on @stream, after the @nr_waits commands at @waits. */
void encode_step(struct encoder *encoder, struct weft_cmd_view out, struct weft_cmd_view a,
		 struct weft_cmd_view b, uint16_t stream, const uint32_t *waits, uint16_t nr_waits);

/*
 * A program shaped like a model's: it uploads @count words from slot 1 to slot 0, multiplies them
 * by 4 in each of @nr_steps commands there, and downloads them to slot 2.
 */
struct weft_program *rig_load_chain(struct rig *rig, uint32_t count, uint32_t nr_steps);
/* How many of its words in @out are wrong, given those of a rig_shared() from @first. */
size_t rig_chain_errors(struct weft_region out, uint32_t first, uint32_t nr_steps);

#define JOB(job_program, ...)                                                                \
	(&(struct weft_job){                                                                 \
		sizeof(struct weft_job), job_program, (struct weft_region[]){ __VA_ARGS__ }, \
		sizeof((struct weft_region[]){ __VA_ARGS__ }) / sizeof(struct weft_region) })

#endif
