/* SPDX-License-Identifier: MIT */
/*
 * Writes command buffers for tests.
 *
 * It checks nothing, so that a test can encode a bad program, and it aborts when out of memory.
 */
#ifndef WEFT_TEST_ENCODE_H
#define WEFT_TEST_ENCODE_H

#include <stddef.h>
#include <stdint.h>

#include "weft_cmd.h"

/* After every call, @code holds a whole program of @size bytes. */
struct encoder {
	void *code;
	size_t size;
};

/* The parameters of any kernel. */
union encode_params {
	struct weft_cmd_expr expr;
	struct weft_cmd_reduce reduce;
	struct weft_cmd_matmul matmul;
	struct weft_cmd_mixed mixed;
	struct weft_cmd_conv conv;
	struct weft_cmd_winograd winograd;
	struct weft_cmd_pool pool;
	struct weft_cmd_softmax softmax;
	struct weft_cmd_norm norm;
	struct weft_cmd_attention attention;
	struct weft_cmd_scatter scatter;
	struct weft_cmd_scan scan;
	struct weft_cmd_sort sort;
	struct weft_cmd_suppress suppress;
};

struct encode_command {
	uint16_t kernel;
	uint16_t stream;
	uint16_t nr_views;
	uint16_t nr_waits;
	const struct weft_cmd_view *views;
	const uint32_t *waits;
	const void *params;
	size_t params_size;
};

void encoder_init(struct encoder *encoder, uint32_t nr_slots);
void encoder_free(struct encoder *encoder);

/* Appends a command. Returns its header, which a test may damage until the next call. */
struct weft_cmd_header *encode(struct encoder *encoder, const struct encode_command *command);

struct weft_cmd_header *encode_copy(struct encoder *encoder, struct weft_cmd_view out,
				    struct weft_cmd_view in);
/* @views are the output and then the inputs. */
struct weft_cmd_header *encode_expr(struct encoder *encoder, const struct weft_cmd_view *views,
				    uint16_t nr_views, const struct weft_expr_step *steps,
				    uint32_t nr_steps);

struct weft_cmd_view dense_view(uint32_t slot, uint64_t offset, uint8_t type, uint8_t rank,
				const uint32_t *shape);

/* A dense view with at least one axis: DENSE(0, 64, WEFT_CMD_F32, 2, 3) is 2 by 3 at byte 64. */
#define DENSE(slot, offset, type, ...)                                                         \
	dense_view(slot, offset, type, sizeof((uint32_t[]){ __VA_ARGS__ }) / sizeof(uint32_t), \
		   (uint32_t[]){ __VA_ARGS__ })

uint64_t view_elements(const struct weft_cmd_view *view);
uint32_t f32_bits(float value);

#endif
