// SPDX-License-Identifier: MIT
/* Times single commands on GPU memory, each as the mean of a program that repeats it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/encode.h"
#include "vendor.h"

/* Floats in an operand of a memory-bound kernel: 256 MiB, which is beyond any GPU's cache. */
#define LARGE (1u << 26)
#define LARGE_REPEATS 40
#define MATMUL_FLOP 1e12 /* to aim for in one program */
#define MAX_REPEATS 200
/* Rounding in float32 stays well within this, and TF32's would not. */
#define TOLERANCE 2e-5

#define F32(slot, ...) DENSE(slot, 0, WEFT_CMD_F32, __VA_ARGS__)
#define STEP(op, ...)                         \
	{                                     \
		WEFT_EXPR_##op, WEFT_CMD_F32, \
		{                             \
			__VA_ARGS__           \
		}                             \
	}

/* View i is in slot i. */
struct command {
	char name[48];
	uint16_t kernel;
	uint16_t nr_views;
	struct weft_cmd_view views[5];
	const void *params;
	size_t params_size;
	bool pack; /* view 2, and give the command the result */
	int repeats;
	float *values[5]; /* for each slot; the first takes the CPU engine's result */
};

/* A command's buffers on one engine. The last slot is for packed weights. */
struct trial {
	const struct engine *engine;
	struct weft_region regions[6];
	struct weft_job job;
};

static size_t span_of(const struct weft_cmd_view *view)
{
	size_t span = view->type != WEFT_CMD_ABSENT;

	for (uint32_t i = 0; i < view->rank; i++)
		span += (view->shape[i] - 1) * (size_t)view->strides[i];
	return span;
}

static struct weft_region new_region(const struct engine *engine, size_t count, uint32_t flags)
{
	struct weft_region region = { .size = count * sizeof(float), .flags = WEFT_REGION_WRITE };

	MUST(weft_buffer_create(engine->device, region.size, flags, &region.buffer));
	return region;
}

static struct weft_job new_job(const struct engine *engine, struct encoder *encoder,
			       const struct weft_region *regions, size_t nr_regions)
{
	const struct weft_program_desc desc = { sizeof(desc), encoder->code, encoder->size };
	struct weft_job job = { sizeof(job), NULL, regions, nr_regions };

	MUST(weft_program_create(engine->device, &desc, &job.program));
	encoder_free(encoder);
	return job;
}

static void run_once(const struct engine *engine, struct weft_job job)
{
	MUST(weft_queue_run(engine->queue, &job, 1));
	weft_program_release(job.program);
}

static void transfer(const struct engine *engine, struct weft_region region, float *values, bool up)
{
	uint32_t count = region.size / sizeof(float);
	struct weft_region regions[] = { region, new_region(engine, count, 0) };
	struct encoder encoder;
	void *mapped;

	MUST(weft_buffer_map(regions[1].buffer, &mapped));
	if (up)
		memcpy(mapped, values, region.size);
	encoder_init(&encoder, 2);
	encode_copy(&encoder, F32(!up, count), F32(up, count));
	run_once(engine, new_job(engine, &encoder, regions, 2));
	if (!up)
		memcpy(values, mapped, region.size);
	weft_buffer_release(regions[1].buffer);
}

static struct weft_cmd_view pack(struct trial *t, const struct weft_cmd_view *b)
{
	uint32_t width = weft_device_engine(t->engine->device)->panel_width;
	uint32_t depth = b->shape[0], cols = b->shape[1], slot = COUNT_OF(t->regions) - 1;
	struct weft_cmd_view views[] = { F32(slot, 1, (cols + width - 1) / width, depth, width),
					 F32(b->slot, 1, depth, cols) };
	struct encoder encoder;

	weft_buffer_release(t->regions[slot].buffer);
	t->regions[slot] = new_region(t->engine, span_of(views), WEFT_BUFFER_ENGINE);
	encoder_init(&encoder, COUNT_OF(t->regions));
	encode(&encoder,
	       &(struct encode_command){ WEFT_KERNEL_PACK, .nr_views = 2, .views = views });
	run_once(t->engine, new_job(t->engine, &encoder, t->regions, COUNT_OF(t->regions)));
	return views[0];
}

static void run_trial(void *context)
{
	const struct trial *t = context;

	MUST(weft_queue_run(t->engine->queue, &t->job, 1));
}

/* Runs @c @repeats times as one job, which it leaves ready to run again, and gives the output. */
static void start_trial(struct trial *t, const struct engine *engine, const struct command *c,
			int repeats, float *out)
{
	struct weft_cmd_view views[COUNT_OF(c->views)];
	struct encoder encoder;

	t->engine = engine;
	memcpy(views, c->views, sizeof(views));
	for (size_t i = 0; i < COUNT_OF(t->regions); i++) {
		size_t span = i < c->nr_views ? span_of(&views[i]) : 0;

		t->regions[i] = new_region(engine, span, WEFT_BUFFER_ENGINE);
		if (i && span)
			transfer(engine, t->regions[i], c->values[i], true);
	}
	if (c->pack)
		views[2] = pack(t, &views[2]);
	encoder_init(&encoder, COUNT_OF(t->regions));
	for (int i = 0; i < repeats; i++)
		encode(&encoder, &(struct encode_command){ c->kernel, 0, c->nr_views, 0, views,
							   NULL, c->params, c->params_size });
	t->job = new_job(engine, &encoder, t->regions, COUNT_OF(t->regions));
	run_trial(t);
	transfer(engine, t->regions[0], out, false);
}

static void end_trial(struct trial *t)
{
	weft_program_release(t->job.program);
	for (size_t i = 0; i < COUNT_OF(t->regions); i++)
		weft_buffer_release(t->regions[i].buffer);
}

/* Fills in the command's values, checks the GPU's result, and gives its time. */
static double time_command(const struct bench *bench, struct command *c)
{
	size_t count = span_of(c->views);
	float *out = new_floats(count);
	struct trial trial;
	double us;

	c->values[0] = new_floats(count);
	for (uint32_t i = 1; i < c->nr_views; i++)
		c->values[i] = random_floats(span_of(&c->views[i]) ?: 1, 2, i);
	start_trial(&trial, &bench->cpu, c, 1, c->values[0]);
	end_trial(&trial);
	start_trial(&trial, &bench->gpu, c, c->repeats, out);
	check_floats(c->name, out, c->values[0], count, TOLERANCE);
	us = median_us(run_trial, &trial) / c->repeats;
	end_trial(&trial);
	free(out);
	return us;
}

static void free_values(struct command *c)
{
	for (uint32_t i = 0; i < c->nr_views; i++)
		free(c->values[i]);
}

/* Prints a time and its rate, and then the yardstick's rate if there is one. */
static void report(const char *name, double us, double rate, double yardstick)
{
	printf("%-38s %10.1f %10.2f", name, us, rate);
	if (yardstick > 0)
		printf(" %10.2f %7.0f%%", yardstick, 100 * rate / yardstick);
	putchar('\n');
}

static void bench_matmul(const struct bench *bench, uint32_t m, uint32_t n, uint32_t k, bool packed)
{
	const struct weft_cmd_matmul params = { .flags = packed ? WEFT_MATMUL_PACKED : 0 };
	struct command c = { "",      WEFT_KERNEL_MATMUL,
			     5,	      { F32(0, m, n), F32(1, m, k), F32(2, k, n) },
			     &params, sizeof(params),
			     packed };
	double flop = 2.0 * m * n * k, us, blas_us;
	float *out;

	snprintf(c.name, sizeof(c.name), "matmul %ux%ux%u%s", m, n, k, packed ? " packed" : "");
	if (!strstr(c.name, bench->wanted))
		return;
	c.repeats = flop * MAX_REPEATS < MATMUL_FLOP ? MAX_REPEATS : (int)(MATMUL_FLOP / flop) + 1;
	us = time_command(bench, &c);
	out = new_floats((size_t)m * n);
	blas_us =
		vendor_matmul_us(out, c.values[1], c.values[2], (int)m, (int)n, (int)k, c.repeats);
	if (blas_us > 0)
		check_floats("the vendor's matmul", out, c.values[0], (size_t)m * n, TOLERANCE);
	report(c.name, us, flop / us / 1e6, blas_us > 0 ? flop / blas_us / 1e6 : 0);
	free(out);
	free_values(&c);
}

/* The rate counts each operand's bytes once, as the copy's counts its source and its target. */
static void bench_memory(const struct bench *bench, struct command c)
{
	static double copy_us;
	double bytes = 0, us;

	if (!strstr(c.name, bench->wanted))
		return;
	if (copy_us == 0)
		copy_us = vendor_copy_us(LARGE * sizeof(float), LARGE_REPEATS);
	for (uint32_t i = 0; i < c.nr_views; i++)
		bytes += (double)(span_of(&c.views[i]) * sizeof(float));
	c.repeats = LARGE_REPEATS;
	us = time_command(bench, &c);
	report(c.name, us, bytes / us / 1e6,
	       copy_us > 0 ? 2.0 * LARGE * sizeof(float) / copy_us / 1e6 : 0);
	free_values(&c);
}

static struct weft_cmd_view strided(struct weft_cmd_view view, int64_t rows, int64_t cols)
{
	view.strides[0] = rows;
	view.strides[1] = cols;
	return view;
}

/* Of up to three inputs, the third is one row, broadcast. */
static void bench_expr(const struct bench *bench, const char *name, uint16_t nr_inputs,
		       const struct weft_cmd_expr *expr)
{
	const uint32_t cols = 1024, rows = LARGE / cols;
	struct command c = { "",
			     WEFT_KERNEL_EXPR,
			     1 + nr_inputs,
			     { F32(0, rows, cols), F32(1, rows, cols), F32(2, rows, cols),
			       strided(F32(3, rows, cols), 0, 1) },
			     expr };

	c.params_size =
		offsetof(struct weft_cmd_expr, steps) + expr->nr_steps * sizeof(*expr->steps);
	snprintf(c.name, sizeof(c.name), "element-wise %s", name);
	bench_memory(bench, c);
}

static void bench_rows(const struct bench *bench, uint16_t kernel, uint32_t cols)
{
	const struct weft_cmd_norm norm = { .epsilon = f32_bits(1e-5f) };
	const struct weft_cmd_softmax softmax = { 0 };
	bool is_norm = kernel == WEFT_KERNEL_NORM;
	uint32_t rows = LARGE / cols;
	struct command c = { "",
			     kernel,
			     is_norm ? 4 : 2,
			     { F32(0, rows, cols), F32(1, rows, cols),
			       strided(F32(2, rows, cols), 0, 1),
			       strided(F32(3, rows, cols), 0, 1) },
			     is_norm ? (const void *)&norm : &softmax,
			     is_norm ? sizeof(norm) : sizeof(softmax) };

	snprintf(c.name, sizeof(c.name), "%s, rows of %u", is_norm ? "norm" : "softmax", cols);
	bench_memory(bench, c);
}

static void bench_others(const struct bench *bench)
{
	const struct weft_cmd_reduce sum = { WEFT_REDUCE_SUM };
	const uint32_t side = 8192;
	struct weft_cmd_view matrix = F32(1, side, side), turned = strided(matrix, 1, side);
	const struct command commands[] = {
		{ "copy, transposed", WEFT_KERNEL_COPY, 2, { F32(0, side, side), turned } },
		{ "sum of each row",
		  WEFT_KERNEL_REDUCE,
		  2,
		  { F32(0, side), matrix },
		  &sum,
		  sizeof(sum) },
		{ "sum of each column",
		  WEFT_KERNEL_REDUCE,
		  2,
		  { F32(0, side), turned },
		  &sum,
		  sizeof(sum) },
		{ "sum of one long row",
		  WEFT_KERNEL_REDUCE,
		  2,
		  { F32(0, 1), F32(1, 1, LARGE) },
		  &sum,
		  sizeof(sum) },
	};

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		bench_memory(bench, commands[i]);
}

void bench_kernels(const struct bench *bench)
{
	static const uint32_t shapes[][3] = {
		{ 4096, 4096, 4096 }, { 2048, 2048, 2048 }, { 1024, 1024, 1024 },
		{ 4096, 1536, 384 },  { 128, 1536, 384 },   { 64, 64, 65536 },
		{ 1, 8192, 4096 },
	};
	static const struct weft_cmd_expr add = { 1, 0, { STEP(ADD, 0, 1) } };
	static const struct weft_cmd_expr relu = { 2, 0, { STEP(CONST, 0), STEP(MAX, 0, 1) } };
	static const struct weft_cmd_expr gelu = { 1, 0, { STEP(GELU, 0) } };
	static const struct weft_cmd_expr gate = {
		4, 0, { STEP(ADD, 0, 2), STEP(SIGMOID, 3), STEP(MUL, 3, 4), STEP(MUL, 5, 1) }
	};
	static const uint32_t lengths[] = { 128, 197, 768, 4096, 32000 };

	vendor_open(weft_device_engine(bench->gpu.device)->target);
	printf("\n%-38s %10s %10s %10s %8s\n", "M x N x K", "us", "TFLOP/s", "BLAS", "ratio");
	bench_matmul(bench, 4096, 4096, 4096, false);
	bench_matmul(bench, 1023, 1023, 1023, false);
	for (size_t i = 0; i < COUNT_OF(shapes); i++)
		bench_matmul(bench, shapes[i][0], shapes[i][1], shapes[i][2], true);

	printf("\n%-38s %10s %10s %10s %8s\n", "On 256 MiB", "us", "TB/s", "copy", "ratio");
	bench_expr(bench, "add", 2, &add);
	bench_expr(bench, "relu", 1, &relu);
	bench_expr(bench, "gelu", 1, &gelu);
	bench_expr(bench, "silu(a + bias) * b", 3, &gate);
	for (size_t i = 0; i < COUNT_OF(lengths); i++)
		bench_rows(bench, WEFT_KERNEL_NORM, lengths[i]);
	for (size_t i = 0; i < COUNT_OF(lengths); i++)
		bench_rows(bench, WEFT_KERNEL_SOFTMAX, lengths[i]);
	bench_others(bench);
}
