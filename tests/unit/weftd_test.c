// SPDX-License-Identifier: MIT
/* weftd's protocol, as mock guests see it: good ones, and broken ones. */
#include <sys/stat.h>
#include <time.h>

#include "weftd/fixture.h"

TEST_F(weftd, wrong_calls)
{
	const char *path = self->socket, *other = self->other_socket;

	START();
	EXPECT_EQ(0, exit_status(WEFTD(self->log, "--help")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--threads", "1")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "--frobnicate")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "extra")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "--memory", "12M")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "--memory", "17179869185G")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "--threads", "-1")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "--job-timeout-ms", "0")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "--weight", "10001")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "--max-vms", "0")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "--max-priority", "top")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", path, "--private-memory", "1KM")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--socket", "")));
	EXPECT_EQ(2, exit_status(WEFTD(self->log, "--help=no")));
	EXPECT_EQ(1, exit_status(WEFTD(self->log, "--socket", path)));

	EXPECT_EQ(1, exit_status(WEFTD(self->log, "--socket", other, "--user", "no such user")));
	EXPECT_EQ(1, exit_status(WEFTD(self->log, "--socket", other, "--socket", path)));
	EXPECT_EQ(1, exit_status(WEFTD(self->log, "--socket", other, "--engine", "abacus")));
	ASSERT_EQ(0, mknod(other, S_IFREG | 0600, 0));
	EXPECT_EQ(1, exit_status(WEFTD(self->log, "--socket", other)));
	EXPECT_EQ(0, unlink(other));
}

TEST_F(weftd, each_vm_has_its_own_sealed_memory)
{
	struct guest *guest = &self->guest;

	START();
	EXPECT_STREQ("cpu", guest->control->firmware.engine.name);
	EXPECT_EQ(1000000000, guest->control->firmware.job_timeout_ms);
	EXPECT_TRUE(guest_computes(guest));
	EXPECT_EQ(0, self->bystander.data[0]);
	EXPECT_EQ(-1, ftruncate(guest->memory, PAGE));
	EXPECT_EQ(-1, ftruncate(guest->memory, (off_t)2 * MEMORY));
	EXPECT_EQ(-1, fcntl(guest->memory, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
}

TEST_F(weftd, buffers_are_cleared_when_asked_and_when_freed)
{
	struct guest *guest = &self->guest;

	START();
	guest->data[0] = 1;
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_BUFFER_UNMAP, request, .id = DATA_BUFFER));
	EXPECT_EQ(0, guest->data[0]);
	guest->data[0] = guest->data[PAGE / 4] = 1;
	EXPECT_EQ(0,
		  MAP(guest, DATA_BUFFER, WEFT_LINK_MAP_ZERO, WEFT_LINK_HEAP_OFFSET + PAGE, PAGE));
	EXPECT_EQ(0, guest->data[0]);
	EXPECT_EQ(1, guest->data[PAGE / 4]);
	guest_stop(guest);
	guest_start(guest, WEFT_LINK_START_FRESH);
	EXPECT_EQ(0, guest->data[PAGE / 4]);
}

TEST_F(weftd, the_rings_wrap)
{
	START();
	/* Jobs are 64 bytes, so after this one of them straddles the end. */
	while (self->guest.tail % 64 == 0)
		ASK(&self->guest, 0, request, 0);
	for (uint32_t i = 0; i < WEFT_LINK_REQUEST_RING_SIZE / 64 + 100; i++)
		ASSERT_TRUE(guest_computes(&self->guest));
}

TEST_F(weftd, bad_requests_are_answered_and_change_nothing)
{
	const uint32_t bad = WEFT_FAULT_MALFORMED, heap = WEFT_LINK_HEAP_OFFSET;
	struct guest *guest = &self->guest;

	START();
	EXPECT_EQ(bad, ASK(guest, 0, request, 0));
	EXPECT_EQ(bad, ASK(guest, UINT32_MAX, request, 0));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_BUFFER_MAP, request, .id = 9));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_JOB, request, .id = 0));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_JOB, request, .id = 9));
	EXPECT_EQ(bad, MAP(guest, DATA_BUFFER, WEFT_LINK_MAP_ZERO, heap, PAGE));
	EXPECT_EQ(bad, MAP(guest, WEFT_LINK_MAX_BUFFERS, 0, heap, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 2, heap, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, 0, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, heap + 16, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, heap, 0));
	EXPECT_EQ(bad, MAP(guest, 9, 0, MEMORY, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, heap, -(uint64_t)PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, -(uint64_t)PAGE, heap));
	EXPECT_EQ(WEFT_FAULT_UNSUPPORTED,
		  ASK(guest, WEFT_LINK_BUFFER_ALLOC, buffer_alloc, { .id = 9 }, PAGE));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_BUFFER_UNMAP, request, .id = 9));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = 9 }, 9, 16));
	EXPECT_EQ(bad,
		  ASK(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = 9 }, DATA_BUFFER, 16));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = 9 }, CODE_BUFFER,
			   MEMORY));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_PROGRAM_FREE, request, .id = 9));
	EXPECT_EQ(bad,
		  ASK(guest, WEFT_LINK_QUEUE_CREATE, queue_create, { .id = 9 }, .priority = 2));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_QUEUE_CREATE, queue_create, { .id = 9 },
			   .weight = WEFT_LINK_WEIGHT_MAX + 1));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_TENANT_WEIGHT, tenant_weight,
			   .weight = WEFT_LINK_WEIGHT_MAX + 1));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_TENANT_WEIGHT, tenant_weight, .pad = 1));
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_TENANT_WEIGHT, tenant_weight, .tenant = 9));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_PING, request, .id = 9));
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_PING, request, .id = 0));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_QUEUE_DESTROY, request, .id = 9));
	EXPECT_EQ(bad, ASK(guest, WEFT_LINK_CANCEL, cancel, { .id = 9 }));
	EXPECT_EQ(bad, guest_answer(guest, guest_post_job(guest, 9, 0, 0)));
	EXPECT_EQ(WEFT_FAULT_REGION, guest_answer(guest, guest_post_job(guest, QUICK, 0, 16)));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY,
		  guest_answer(guest, guest_post_job(guest, QUICK, WEFT_LINK_JOB_CHAINED, 0)));
	EXPECT_TRUE(guest_computes(guest));
	EXPECT_EQ(0, MAP(guest, WEFT_LINK_MAX_BUFFERS - 1, 0, MEMORY - PAGE, PAGE));
}

TEST_F(weftd, a_refused_job_that_waits_for_its_turn_fails_the_chain_behind_it)
{
	struct guest *guest = &self->guest;
	uint64_t endless;

	START();
	endless = guest_post_job(guest, ENDLESS, 0, 0);
	guest_post_job(guest, QUICK, 0, 0);
	guest_post_job(guest, 9, 0, 0);
	guest_post_job(guest, QUICK, WEFT_LINK_JOB_CHAINED, 0);
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_CANCEL, cancel, { .id = 0 }, 0, endless));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, guest_answer(guest, endless));
	EXPECT_EQ(WEFT_FAULT_NONE, guest_answer(guest, endless + 1));
	EXPECT_EQ(WEFT_FAULT_MALFORMED, guest_answer(guest, endless + 2));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY, guest_answer(guest, endless + 3));
}

TEST_F(weftd, a_running_job_keeps_its_objects_and_the_heartbeat)
{
	struct guest *guest = &self->guest;
	uint64_t endless, chained, refused, last;

	START();
	endless = guest_post_job(guest, ENDLESS, 0, 0);
	chained = guest_post_job(guest, QUICK, WEFT_LINK_JOB_CHAINED, 0);
	refused = guest_post_job(guest, 9, 0, 0);
	last = guest_post_job(guest, QUICK, 0, 0);
	EXPECT_NE(0, ASK(guest, WEFT_LINK_BUFFER_UNMAP, request, .id = DATA_BUFFER));
	EXPECT_NE(0, ASK(guest, WEFT_LINK_PROGRAM_FREE, request, .id = ENDLESS));
	EXPECT_NE(0, ASK(guest, WEFT_LINK_QUEUE_DESTROY, request, .id = 0));
	guest_wait_for_beats(guest, 3);
	EXPECT_TRUE(guest_computes(&self->bystander));

	EXPECT_EQ(0, ASK(guest, WEFT_LINK_CANCEL, cancel, { .id = 0 }, endless, chained));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, guest_answer(guest, endless));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, guest_answer(guest, chained));
	EXPECT_EQ(WEFT_FAULT_MALFORMED, guest_answer(guest, refused));
	EXPECT_EQ(0, guest_answer(guest, last));
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_PROGRAM_FREE, request, .id = ENDLESS));
	EXPECT_EQ(0, ASK(guest, WEFT_LINK_QUEUE_DESTROY, request, .id = 0));
}

TEST_F(weftd, a_job_that_overruns_fails_alone)
{
	START("--job-timeout-ms=20");
	EXPECT_EQ(WEFT_FAULT_TIMEOUT,
		  guest_answer(&self->guest, guest_post_job(&self->guest, ENDLESS, 0, 0)));
	EXPECT_TRUE(guest_computes(&self->guest));
}

/* Each output is a tile of a second or more, over awkward axes. Left to run, the job succeeds. */
TEST_F(weftd, a_tile_that_outlasts_the_timeout_is_abandoned_on_every_thread)
{
	const struct weft_cmd_reduce params = { WEFT_REDUCE_ARGMAX };
	struct weft_cmd_view views[] = {
		DENSE(0, 1024, WEFT_CMD_I64, 1),
		{ .type = WEFT_CMD_F16,
		  .rank = 8,
		  .shape = { 1, WEFT_CMD_MAX_DEPTH / 64, 2, 2, 2, 2, 2, 2 },
		  .strides = { 0, 0, 1, 3, 7, 15, 31, 63 } },
	};
	const struct encode_command reduce = { WEFT_KERNEL_REDUCE, .nr_views = 2, .views = views,
					       .params = &params, .params_size = sizeof(params) };
	struct guest *guest = &self->guest;

	START("--job-timeout-ms=20", "--threads=2");
	for (uint32_t outputs = 1; outputs <= 2; outputs++) {
		struct encoder encoder;

		views[0].shape[0] = views[1].shape[0] = outputs;
		encoder_init(&encoder, 1);
		encode(&encoder, &reduce);
		guest_load(guest, ENDLESS + outputs, &encoder);
		EXPECT_EQ(WEFT_FAULT_TIMEOUT,
			  guest_answer(guest, guest_post_job(guest, ENDLESS + outputs, 0, 0)));
		EXPECT_TRUE(guest_computes(&self->bystander));
	}
}

/* The worker spends most of the job stopped, as on a host with far too much to do. */
TEST_F(weftd, the_timeout_does_not_count_time_without_a_processor)
{
	struct guest *guest = &self->guest;
	struct weft_link_reply reply;
	struct timespec used;
	clockid_t clock;
	pid_t worker;

	START("--job-timeout-ms=200", "--hang-ms=100000");
	worker = worker_of(self->pid);
	ASSERT_LT(0, worker);
	ASSERT_EQ(0, clock_getcpuclockid(worker, &clock));
	guest_post_job(guest, ENDLESS, 0, 0);
	while (LOAD(guest->control->replies.tail) == guest->head) {
		kill(worker, SIGSTOP);
		usleep(50000);
		kill(worker, SIGCONT);
		usleep(10000);
	}
	reply = guest_reply(guest);
	EXPECT_EQ(WEFT_FAULT_TIMEOUT, reply.fault.code);
	ASSERT_EQ(0, clock_gettime(clock, &used));
	EXPECT_LE(190, used.tv_sec * 1000 + used.tv_nsec / 1000000);
}

TEST_F(weftd, a_broken_ring_resets_only_its_own_link)
{
	static const struct {
		uint32_t size, tail_skew, head_skew;
	} breaks[] = {
		{ 0 },
		{ 16 },
		{ 28, 8 },
		{ 32 },
		{ WEFT_LINK_MAX_REQUEST + 8, WEFT_LINK_MAX_REQUEST },
		{ 24, WEFT_LINK_REQUEST_RING_SIZE },
		{ 24, -22u },
		{ 24, 0, 64 },
	};
	struct guest *guest = &self->guest;

	START();
	for (size_t i = 0; i < ARRAY_SIZE(breaks); i++) {
		guest_post_job(guest, ENDLESS, 0, 0);
		WAIT_UNTIL(LOAD(guest->control->requests.head) == guest->tail);
		guest_put(guest, &(struct weft_link_request){ breaks[i].size }, 24);
		guest->tail += breaks[i].tail_skew;
		STORE(guest->control->replies.head, guest->head + breaks[i].head_skew);
		guest_publish(guest);
		guest_wait_for_generation(guest);
		EXPECT_EQ(guest->head, guest->control->replies.tail);
		EXPECT_TRUE(guest_computes(&self->bystander));
		guest_start(guest, 0);
		EXPECT_TRUE(guest_computes(guest));
	}
}

/* The harness's time limit fails the test if the last request brings no new generation. */
TEST_F(weftd, too_many_pending_requests_reset_the_link)
{
	struct guest *guest = &self->guest;

	START();
	for (int i = 0; i < WEFT_LINK_MAX_PENDING; i++)
		guest_post_job(guest, i < 500 ? QUICK : ENDLESS, 0, 0);
	WAIT_UNTIL(LOAD(guest->control->requests.head) == guest->tail);
	EXPECT_TRUE(guest_computes(&self->bystander));
	EXPECT_EQ(guest->generation, LOAD(guest->control->firmware.generation));
	guest_post_job(guest, QUICK, 0, 0);
	guest_wait_for_generation(guest);
}

TEST_F(weftd, random_requests_do_no_harm)
{
	static const uint32_t words[] = { 0,	  0,	     0, 0,  0,	  0,
					  1,	  1,	     2, 16, PAGE, WEFT_LINK_HEAP_OFFSET,
					  MEMORY, UINT32_MAX };
	static const uint32_t sizes[] = { 24, 24, 32, 40, 40, 64 };
	struct guest *guest = &self->guest;
	int accepted = 0;

	START();
	srandom(1);
	for (int round = 0; round < 5000; round++) {
		union {
			struct weft_link_request header;
			uint32_t words[16];
		} request;

		if (round % 100 == 0) {
			guest_stop(guest);
			guest_start(guest, 0);
			REQUIRE(!ASK(guest, WEFT_LINK_PROGRAM_FREE, request, .id = ENDLESS));
		}
		for (int i = 0; i < 16; i++)
			request.words[i] = words[random() % ARRAY_SIZE(words)];
		accepted += !guest_answer(
			guest, guest_post(guest, random() % 13, &request, sizes[random() % 6]));
	}
	EXPECT_LT(50, accepted);
}

TEST_F(weftd, a_vm_may_leave_in_the_middle_of_a_job)
{
	struct guest *guest = &self->guest;

	START();
	EXPECT_TRUE(guest_computes(guest));
	guest_post_job(guest, ENDLESS, 0, 0);
	close(guest->socket);
	WAIT_UNTIL(lseek(guest->memory, WEFT_LINK_HEAP_OFFSET, SEEK_DATA) < 0);
	ASSERT_TRUE(guest_connect(guest, self->socket));
	EXPECT_TRUE(guest_computes(guest));
}

TEST_F(weftd, a_large_buffer_is_cleared_before_the_job_behind_it_runs)
{
	const struct weft_link_region region = { 9, WEFT_LINK_REGION_WRITE, 0, PAGE };
	struct guest *guest = &self->guest;
	uint64_t map, job;
	uint32_t *words;

	START();
	words = (uint32_t *)((char *)guest->control + FREE_ADDRESS);
	memset(words, 0xa5, MEMORY - FREE_ADDRESS);
	map = POST(guest, WEFT_LINK_BUFFER_MAP, buffer_map,
		   { .id = 9, .flags = WEFT_LINK_MAP_ZERO }, FREE_ADDRESS, MEMORY - FREE_ADDRESS);
	job = guest_post_job_on(guest, 0, QUICK, 0, region);
	EXPECT_EQ(0, guest_answer(guest, map));
	EXPECT_EQ(0, guest_answer(guest, job));
	EXPECT_EQ(NULL, memchr(words, 0xa5, MEMORY - FREE_ADDRESS));
}

TEST_F(weftd, a_driver_of_another_version_is_refused_by_name)
{
	struct guest *guest = &self->guest;
	char versions[96];

	START();
	guest_stop(guest);
	guest_start_bare(guest, WEFT_LINK_VERSION + 1, 0);
	POST(guest, WEFT_LINK_PING, request, 0);
	snprintf(versions, sizeof(versions),
		 "its driver speaks link version %u, and weftd %s speaks %u", WEFT_LINK_VERSION + 1,
		 guest->control->firmware.release, WEFT_LINK_VERSION);
	WAIT_UNTIL(LOGGED(versions));
	EXPECT_TRUE(guest_computes(&self->bystander));
	EXPECT_EQ(0, LOAD(guest->control->requests.head));
	EXPECT_EQ(WEFT_LINK_VERSION, guest->control->firmware.version);

	guest_stop(guest);
	guest_start(guest, 0);
	EXPECT_TRUE(guest_computes(guest));
}

TEST_HARNESS_MAIN
