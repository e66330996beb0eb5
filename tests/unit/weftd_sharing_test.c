// SPDX-License-Identifier: MIT
/* What weftd lets each VM have: its budgets, and its share of a mock engine that counts slices. */
#include "weftd/fixture.h"

#define MIB (1u << 20)
#define SAMPLE_SLICES 3000
#define NO_MEMORY WEFT_FAULT_NO_MEMORY

#define ALLOC(guest, buffer, size) \
	ASK(guest, WEFT_LINK_BUFFER_ALLOC, buffer_alloc, { .id = (buffer) }, size)
#define QUEUE(guest, queue, ...) \
	ASK(guest, WEFT_LINK_QUEUE_CREATE, queue_create, { .id = (queue) }, __VA_ARGS__)

TEST_F(weftd, a_socket_takes_only_so_many_vms)
{
	struct guest third;

	START("--max-vms=2");
	EXPECT_FALSE(guest_connect(&third, self->socket));
	EXPECT_TRUE(LOGGED("--max-vms is 2"));
	guest_disconnect(&self->guest);
	WAIT_UNTIL(guest_connect(&third, self->socket));
	EXPECT_TRUE(guest_computes(&third));
}

TEST_F(weftd, each_vm_has_an_equal_part_of_the_engine_s_memory)
{
	struct guest *guest = &self->guest;

	START(MOCK, "--max-vms=3");
	EXPECT_EQ(MOCK_MEMORY / 3, guest->control->firmware.engine.memory_size);
	EXPECT_EQ(NO_MEMORY, ALLOC(guest, 9, -(uint64_t)PAGE));
	EXPECT_EQ(0, ALLOC(guest, 9, MOCK_MEMORY / 3));
	EXPECT_EQ(NO_MEMORY, ALLOC(guest, 10, PAGE));
	EXPECT_EQ(0, ALLOC(&self->bystander, 9, MOCK_MEMORY / 3));
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_BUFFER_UNMAP, request, .id = 9));
	EXPECT_EQ(0, ALLOC(guest, 10, MOCK_MEMORY / 3));
	guest_stop(guest);
	guest_start(guest, 0);
	EXPECT_EQ(0, ALLOC(guest, 9, MOCK_MEMORY / 3));
}

TEST_F(weftd, overlapping_buffers_pin_no_more_than_a_vm_s_memory)
{
	struct guest *guest = &self->guest;

	START(MOCK);
	EXPECT_EQ(0, MAP(guest, 9, WEFT_LINK_MAP_ZERO, FREE_ADDRESS, MEMORY - FREE_ADDRESS));
	EXPECT_EQ(NO_MEMORY, MAP(guest, 10, WEFT_LINK_MAP_ZERO, FREE_ADDRESS, PAGE));
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_BUFFER_UNMAP, request, .id = 9));
	EXPECT_EQ(0, MAP(guest, 10, WEFT_LINK_MAP_ZERO, FREE_ADDRESS, MEMORY - FREE_ADDRESS));
}

TEST_F(weftd, each_socket_has_its_own_terms)
{
	struct guest other;

	START(MOCK, "--max-vms=2", "--socket", self->other_socket, "--memory=16M",
	      "--engine-memory=8M", "--max-vms=1");
	ASSERT_TRUE(guest_connect(&other, self->other_socket));
	EXPECT_EQ(16 * MIB, other.size);
	EXPECT_EQ(8 * MIB, other.control->firmware.engine.memory_size);
	EXPECT_EQ(MEMORY, self->guest.size);
	EXPECT_EQ((MOCK_MEMORY - 8 * MIB) / 2, self->guest.control->firmware.engine.memory_size);
}

/* Puts a program of @count copies in buffer 9, and returns its size. */
static uint32_t write_program(struct guest *guest, uint32_t nr_slots, uint32_t count)
{
	struct encoder encoder;
	uint32_t size;

	encoder_init(&encoder, nr_slots);
	while (count--)
		encode_copy(&encoder, DENSE(0, 0, WEFT_CMD_U32, 1), DENSE(0, 4, WEFT_CMD_U32, 1));
	size = encoder.size;
	REQUIRE(!MAP(guest, 9, 0, FREE_ADDRESS, MEMORY - FREE_ADDRESS));
	memcpy((char *)guest->control + FREE_ADDRESS, encoder.code, size);
	encoder_free(&encoder);
	return size;
}

enum object {
	BUFFERS,
	PROGRAMS,
	TENANTS,
	NR_OBJECTS
};

/* Makes objects until the budget runs out, and returns how many. */
static uint32_t exhaust(struct guest *guest, enum object object)
{
	uint32_t size = write_program(guest, 1, 10);

	for (uint32_t id = 10;; id++) {
		uint32_t fault;

		if (object == BUFFERS)
			fault = MAP(guest, id, 0, FREE_ADDRESS, PAGE);
		else if (object == PROGRAMS)
			fault = ASK(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = id }, 9,
				    size, id);
		else
			fault = QUEUE(guest, id, .tenant = id);
		REQUIRE(!fault || fault == NO_MEMORY);
		if (fault)
			return id - 10;
	}
}

TEST_F(weftd, every_kind_of_object_counts_against_the_private_memory)
{
	struct guest *guest = &self->guest;

	START("--private-memory=1M");
	for (enum object object = 0; object < NR_OBJECTS; object++) {
		uint32_t counts[2];

		for (int i = 0; i < 2; i++) {
			counts[i] = exhaust(guest, object);
			EXPECT_TRUE(guest_computes(&self->bystander));
			guest_stop(guest);
			guest_start(guest, 0);
		}
		EXPECT_LT(20, counts[0]);
		EXPECT_GT(MIB / 200, counts[0]);
		EXPECT_EQ(counts[0], counts[1]);
	}
	/* The table for so high an id is larger than the budget. */
	EXPECT_EQ(NO_MEMORY, MAP(guest, WEFT_LINK_MAX_BUFFERS - 1, 0, FREE_ADDRESS, PAGE));
}

TEST_F(weftd, a_program_is_charged_for_its_plans_too)
{
	struct guest *guest = &self->guest;
	uint32_t size;

	START("--private-memory=1M");
	size = write_program(guest, 1, 3000);
	ASSERT_GT(MIB * 3 / 4, size);
	EXPECT_EQ(NO_MEMORY,
		  ASK(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = 9 }, 9, size));
	EXPECT_TRUE(guest_computes(guest));
}

TEST_F(weftd, a_job_past_the_budget_fails_in_its_turn)
{
	const uint32_t size =
		sizeof(struct weft_link_job) + WEFT_CMD_MAX_SLOTS * sizeof(struct weft_link_region);
	struct guest *guest = &self->guest;
	struct weft_link_job *job = calloc(1, size);
	uint64_t endless;
	uint32_t fault = 0;

	START("--private-memory=1M");
	endless = guest_post_job(guest, ENDLESS, 0, 0);
	job->nr_regions = WEFT_CMD_MAX_SLOTS;
	for (int i = 0; i < 40; i++) {
		guest_post(guest, WEFT_LINK_JOB, job, size);
		WAIT_UNTIL(LOAD(guest->control->requests.head) == guest->tail);
	}
	free(job);
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_CANCEL, cancel, { .id = 0 }, endless, endless));
	for (int i = 0; i <= 40; i++)
		fault = guest_answer(guest, endless + i);
	EXPECT_EQ(NO_MEMORY, fault);
	EXPECT_TRUE(guest_computes(guest));
}

TEST_F(weftd, jobs_run_while_a_large_program_loads)
{
	struct guest *guest = &self->guest;
	uint64_t load, unload;
	uint32_t size;

	START(MOCK, "--hang-ms=100000");
	size = write_program(guest, MOCK_SLOW_SLOTS, 1000);
	load = POST(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = 9 }, 9, size);
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_PING, request, 0));
	/* A request that needs the program waits for it, and only a job lets it load. */
	unload = POST(guest, WEFT_LINK_PROGRAM_FREE, request, .id = 9);
	while (LOAD(guest->control->replies.tail) == guest->head)
		ASSERT_TRUE(guest_computes(&self->bystander));
	EXPECT_EQ(0, guest_answer(guest, load));
	EXPECT_EQ(0, guest_answer(guest, unload));
}

/* Starts a job that never ends on a new queue. Returns where the engine counts its slices. */
static uint32_t *keep_busy(struct guest *guest, uint32_t queue, uint32_t counter,
			   struct weft_link_queue_create create)
{
	uint32_t *words = guest->data + 16 * (counter + 1);
	const struct weft_link_region region = { DATA_BUFFER, WEFT_LINK_REGION_WRITE,
						 64 * (counter + 1), 64 };

	create.request.id = queue;
	REQUIRE(!guest_answer(guest,
			      guest_post(guest, WEFT_LINK_QUEUE_CREATE, &create, sizeof(create))));
	words[MOCK_MODE] = MOCK_RUN;
	guest_post_job_on(guest, queue, QUICK, 0, region);
	return &words[MOCK_SLICES];
}

#define BUSY(guest, queue, counter, ...) \
	keep_busy(guest, queue, counter, (struct weft_link_queue_create){ { 0 }, __VA_ARGS__ })

static void read_both(const uint32_t *a, const uint32_t *b, uint32_t counts[2])
{
	do {
		counts[0] = LOAD(*a);
		counts[1] = LOAD(*b);
	} while (counts[0] != LOAD(*a));
}

/* The slices that @a gets for every hundred of @b's, once what they had saved up is spent. */
static uint32_t ratio(const uint32_t *a, const uint32_t *b)
{
	uint32_t first[2], last[2];

	for (int round = 0; round < 2; round++) {
		read_both(a, b, first);
		WAIT_UNTIL(LOAD(*a) - first[0] + LOAD(*b) - first[1] > SAMPLE_SLICES);
	}
	read_both(a, b, last);
	return 100 * (last[0] - first[0]) / (last[1] - first[1] ?: 1);
}

#define EXPECT_RATIO(percent, a, b)                       \
	do {                                              \
		uint32_t measured = ratio(a, b);          \
                                                          \
		EXPECT_GE(measured, (percent)*95 / 100);  \
		EXPECT_LE(measured, (percent)*105 / 100); \
	} while (0)

TEST_F(weftd, a_vm_gains_nothing_by_queues_tenants_weights_or_priority)
{
	const uint32_t *one, *many = NULL;

	START(MOCK);
	one = BUSY(&self->bystander, 1, 0, 0);
	for (uint32_t i = 1; i <= 16; i++)
		many = BUSY(&self->guest, i, 0, i, .priority = 1, .weight = WEFT_LINK_WEIGHT_MAX);
	EXPECT_RATIO(100, many, one);
}

TEST_F(weftd, a_vm_s_tenants_share_its_time_by_weight)
{
	const uint32_t *one, *many = NULL;

	START(MOCK);
	one = BUSY(&self->guest, 1, 0, .tenant = 1);
	for (uint32_t i = 2; i < 18; i++)
		many = BUSY(&self->guest, i, 1, .tenant = 2);
	EXPECT_RATIO(100, one, many);
	EXPECT_EQ(0, ASK(&self->guest, WEFT_LINK_TENANT_WEIGHT, tenant_weight, .tenant = 1,
			 .weight = 300));
	EXPECT_RATIO(300, one, many);
}

TEST_F(weftd, the_operator_sets_a_vm_s_weight_and_cap)
{
	struct guest other;

	START(MOCK, "--socket", self->other_socket, "--weight=50", "--max-priority=high");
	ASSERT_TRUE(guest_connect(&other, self->other_socket));
	EXPECT_RATIO(200, BUSY(&other, 1, 0, .priority = 1),
		     BUSY(&self->guest, 1, 0, .priority = 1));
}

TEST_HARNESS_MAIN
