// SPDX-License-Identifier: MIT
/* How much longer a small job of high priority takes beside a loop of large ones than alone. */
#include <pthread.h>
#include <stdatomic.h>

#include <weft/weft.h>

#include "bench.h"
#include "support/must.h"

#define ROUNDS 10
#define PER_ROUND 300
#define SAMPLES (ROUNDS * PER_ROUND)
#define MAX_PAUSE_US 2000
#define TARGET_US 1000
#define PROGRAM 2
#define QUEUE 1

static const struct load small = { 32, 32, 32, 1 }, large = { 1024, 1024, 1024, 1 };

/* Something that runs to its end, as often as it is called. */
struct work {
	void (*run)(void *context);
	void *context;
	atomic_bool stop;
};

static void *loop(void *argument)
{
	struct work *work = argument;

	while (!work->stop)
		work->run(work->context);
	return NULL;
}

/* The pauses are random, so that jobs arrive at every point of a slice. */
static void sample(const struct work *urgent, double *samples)
{
	for (int i = 0; i < PER_ROUND; i++) {
		double start;

		usleep(random() % MAX_PAUSE_US);
		start = now_us();
		urgent->run(urgent->context);
		samples[i] = now_us() - start;
	}
}

static void compare(const char *name, const struct work *urgent, struct work *background)
{
	static double alone[SAMPLES], beside[SAMPLES];
	double extra;

	background->run(background->context);
	for (size_t round = 0; round < ROUNDS; round++) {
		pthread_t thread;

		sample(urgent, alone + round * PER_ROUND);
		background->stop = false;
		REQUIRE(!pthread_create(&thread, NULL, loop, background));
		sample(urgent, beside + round * PER_ROUND);
		background->stop = true;
		pthread_join(thread, NULL);
	}
	extra = percentile(beside, SAMPLES, 99) - percentile(alone, SAMPLES, 99);
	printf("  %-38s %6.0f %6.0f %7.0f %6.0f %9.0f  %s\n", name, percentile(alone, SAMPLES, 50),
	       percentile(alone, SAMPLES, 99), percentile(beside, SAMPLES, 50),
	       percentile(beside, SAMPLES, 99), extra, verdict(extra <= TARGET_US));
}

struct inference {
	struct weft_queue *queue;
	struct weft_operation *operation;
};

struct small_job {
	struct weft_queue *queue;
	struct weft_job job;
	struct weft_region region;
};

static void run_inference(void *context)
{
	const struct inference *inference = context;

	MUST(weft_operation_run(inference->operation, inference->queue));
}

static void run_small_job(void *context)
{
	const struct small_job *small_job = context;

	MUST(weft_queue_run(small_job->queue, &small_job->job, 1));
}

static void load_inference(struct weft_device *device, const char *path,
			   struct inference *inference)
{
	const struct weft_type image = { WEFT_FLOAT32, 4, { 1, 3, 224, 224 } };
	struct weft_tensor *input, *output;
	struct weft_graph *graph;
	struct weft_model *model;

	MUST(weft_onnx_load(path, NULL, &graph));
	MUST(weft_model_create(device, graph, NULL, &model));
	MUST(weft_operation_create(model, &inference->operation));
	MUST(weft_operation_setup(inference->operation, &image, 1));
	MUST(weft_tensor_create(device, &image, NULL, &input));
	MUST(weft_tensor_create(device, weft_operation_output_type(inference->operation, 0), NULL,
				&output));
	MUST(weft_operation_prepare(
		inference->operation,
		&(struct weft_arguments){ sizeof(struct weft_arguments), &input, 1, &output, 1 }));
	MUST(weft_queue_create(device, NULL, &inference->queue));
}

static void load_small_job(struct weft_device *device, struct small_job *small_job)
{
	const struct weft_queue_options high = { sizeof(high), WEFT_PRIORITY_HIGH };
	struct weft_program_desc desc = { .size = sizeof(desc) };
	struct encoder encoder;

	small_job->region = (struct weft_region){ .size = LOAD_BYTES, .flags = WEFT_REGION_WRITE };
	small_job->job = (struct weft_job){ sizeof(struct weft_job), NULL, &small_job->region, 1 };
	load_encode(&small, &encoder);
	desc.code = encoder.code;
	desc.code_size = encoder.size;
	MUST(weft_program_create(device, &desc, &small_job->job.program));
	encoder_free(&encoder);
	MUST(weft_buffer_create(device, LOAD_BYTES, 0, &small_job->region.buffer));
	MUST(weft_queue_create(device, &high, &small_job->queue));
}

/* Its objects last until the process exits. */
static void beside_a_model(const char *path, uint32_t threads)
{
	const struct weft_device_options options = { sizeof(options), "embedded", "cpu", threads };
	struct inference inference;
	struct small_job small_job;
	struct weft_device *device;
	char name[48];

	MUST(weft_device_open(&options, &device));
	load_inference(device, path, &inference);
	load_small_job(device, &small_job);
	snprintf(name, sizeof(name), "ResNet-50, embedded, %u thread(s)", threads);
	compare(name, &(struct work){ run_small_job, &small_job },
		&(struct work){ run_inference, &inference });
}

static void run_in_vm(void *context)
{
	const struct weft_link_region region = { LOAD_BUFFER, WEFT_LINK_REGION_WRITE, 0,
						 LOAD_BYTES };

	REQUIRE(!guest_answer(context, guest_post_job_on(context, QUEUE, PROGRAM, 0, region)));
}

static void beside_another_vm(void)
{
	struct server server;
	struct guest vms[2];
	char name[48];

	server_start(&server);
	for (int i = 0; i < 2; i++) {
		struct encoder encoder;

		server_connect(&server, &vms[i]);
		load_encode(i ? &large : &small, &encoder);
		guest_load(&vms[i], PROGRAM, &encoder);
		REQUIRE(!ASK(&vms[i], WEFT_LINK_QUEUE_CREATE, queue_create, { .id = QUEUE },
			     .priority = !i));
	}
	snprintf(name, sizeof(name), "a VM's matmuls, weftd, %u thread(s)", engine_threads());
	compare(name, &(struct work){ run_in_vm, &vms[0] }, &(struct work){ run_in_vm, &vms[1] });
	server_stop(&server);
}

void bench_priority(const char *model)
{
	printf("  Microseconds for a 32^3 matmul of high priority; p99 may rise by %u\n",
	       TARGET_US);
	printf("  %-38s %6s %6s %7s %6s %9s\n", "beside a loop of", "alone", "p99", "beside", "p99",
	       "p99 rise");
	beside_a_model(model, engine_threads());
	beside_a_model(model, engine_threads() + 1);
	beside_another_vm();
}
