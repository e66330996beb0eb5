// SPDX-License-Identifier: MIT
/* How weftd divides the engine between two equal tenants that keep it busy in different ways. */
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "bench.h"

#define WARM_UP_US 200000
#define SAMPLE_US 2500000
#define FIRST_ID 2 /* of programs and queues, after the mock's own */
#define QUEUE_IDS 32 /* for each tenant */

struct style {
	const char *name;
	struct load load;
	uint32_t nr_queues;
	uint32_t depth; /* jobs on each queue */
};

static const struct style tiny = { "16^3, 6 a job", { 16, 16, 16, 6 }, 1, 480 };
static const struct style small = { "64^3", { 64, 64, 64, 1 }, 1, 64 };
static const struct style medium = { "256^3", { 256, 256, 256, 1 }, 1, 32 };
static const struct style medium_16 = { "256^3, 16 queues", { 256, 256, 256, 1 }, 16, 4 };
static const struct style large = { "1024^3", { 1024, 1024, 1024, 1 }, 1, 2 };
static const struct style large_16 = { "1024^3, 16 queues", { 1024, 1024, 1024, 1 }, 16, 2 };
static const struct style waiting = { "1024^3, one at a time", { 1024, 1024, 1024, 1 }, 1, 1 };
/* A single tile, which the engine cannot interrupt. */
static const struct style deep = { "1x2^19x16", { 1, 1 << 19, 16, 1 }, 1, 4 };

static const struct style *const contests[][2] = {
	{ &tiny, &large },	 { &small, &large },	  { &medium, &deep },
	{ &medium, &medium_16 }, { &waiting, &large_16 },
};

struct tenant {
	struct guest *vm;
	double busy_us;
};

/* The cookie says which queue to refill. */
static void post(struct tenant *tenants, uint32_t queue)
{
	const struct weft_link_region region = { LOAD_BUFFER, WEFT_LINK_REGION_WRITE, 0,
						 LOAD_BYTES };
	uint32_t index = queue / QUEUE_IDS;
	struct guest *vm = tenants[index].vm;

	vm->cookie = (vm->cookie / 256 + 1) * 256 + queue - 1;
	guest_post_job_on(vm, queue, FIRST_ID + index, 0, region);
}

static void set_up(struct guest *vm, uint32_t index, const struct style *style)
{
	struct encoder encoder;

	load_encode(&style->load, &encoder);
	guest_load(vm, FIRST_ID + index, &encoder);
	for (uint32_t i = 0; i < style->nr_queues; i++)
		REQUIRE(!ASK(vm, WEFT_LINK_QUEUE_CREATE, queue_create,
			     { .id = index * QUEUE_IDS + FIRST_ID + i }, .tenant = index));
}

/* Counts the part of each job's engine time that falls in the sample, and replaces the job. */
static void take_replies(struct guest *vm, struct tenant *tenants, double from, double to,
			 uint64_t *open_queues)
{
	eventfd_t count;

	eventfd_read(vm->interrupt, &count);
	for (uint32_t tail = LOAD(vm->control->replies.tail); vm->head != tail;) {
		struct weft_link_reply reply = guest_reply(vm);
		double start = (double)reply.start_ns / 1e3, end = (double)reply.end_ns / 1e3;
		double inside = (end < to ? end : to) - (start > from ? start : from);
		uint32_t queue = reply.cookie % 256;

		REQUIRE(!reply.fault.code);
		if (inside > 0)
			tenants[queue / QUEUE_IDS].busy_us +=
				(double)reply.busy_ns / 1e3 * inside / (end - start);
		/* The load stays as it is until every job that began in the sample has ended. */
		if (start >= to)
			*open_queues &= ~(1ull << queue);
		post(tenants, queue);
	}
}

static void contest(const struct style *const styles[2], bool one_vm)
{
	struct guest vms[2];
	struct tenant tenants[2] = { { &vms[0] }, { &vms[!one_vm] } };
	uint64_t open_queues = 0;
	struct server server;
	double from, total, share;

	server_start(&server);
	for (uint32_t i = 0; i < 2; i++) {
		server_connect(&server, &vms[i]);
		set_up(tenants[i].vm, i, styles[i]);
	}
	for (uint32_t i = 0; i < 2; i++) {
		for (uint32_t n = 0; n < styles[i]->nr_queues * styles[i]->depth; n++) {
			uint32_t queue = i * QUEUE_IDS + FIRST_ID + n % styles[i]->nr_queues;

			open_queues |= 1ull << queue;
			post(tenants, queue);
		}
	}

	from = now_us() + WARM_UP_US;
	while (open_queues) {
		struct pollfd interrupts[] = { { vms[0].interrupt, POLLIN },
					       { vms[1].interrupt, POLLIN } };

		REQUIRE(poll(interrupts, 2, -1) > 0);
		for (int i = 0; i < 2; i++)
			if (interrupts[i].revents)
				take_replies(&vms[i], tenants, from, from + SAMPLE_US,
					     &open_queues);
	}
	server_stop(&server);
	guest_disconnect(&vms[0]);
	guest_disconnect(&vms[1]);

	total = tenants[0].busy_us + tenants[1].busy_us;
	share = 100 * tenants[0].busy_us / total;
	printf("  %-8s %-22s %-18s %5.1f%% %5.1f%% %10.1f%%  %s\n", one_vm ? "cgroups" : "VMs",
	       styles[0]->name, styles[1]->name, share, 100 - share, 100 * total / SAMPLE_US,
	       verdict(share >= 45 && share <= 55));
}

void bench_shares(void)
{
	printf("  Engine time of two tenants with matmuls, on %u thread(s); 45 to 55%% is fair\n",
	       engine_threads());
	printf("  %-8s %-22s %-18s %6s %6s %11s\n", "tenants", "A", "B", "A", "B", "engine busy");
	for (int one_vm = 0; one_vm < 2; one_vm++)
		for (size_t i = 0; i < sizeof(contests) / sizeof(contests[0]); i++)
			contest(contests[i], one_vm);
}
