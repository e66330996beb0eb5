// SPDX-License-Identifier: MIT
/* The watchdog and recovery, while the host stops, kills or impersonates the firmware. */
#include <err.h>
#include <limits.h>
#include <stddef.h>
#include <sys/klog.h>

#include "fixture.h"
#include "weft_link.h"

#define LINK(field) offsetof(struct weft_link_control, field)
#define KLOG_READ_CLEAR 4

CLIENT_FIXTURE(recovery)

/*
 * Has the host send the signal STOP, CONT or KILL to weftd's worker, or peek or poke the word at
 * @offset in the link's memory. Returns what was peeked.
 */
static uint32_t host(const char *verb, size_t offset, uint32_t value)
{
	const char *folder = getenv("WEFT_HOST_FOLDER");
	char path[PATH_MAX], text[32] = "";
	FILE *answer;

	if (!folder)
		errx(EXIT_FAILURE, "this test needs tests/selftests/run on the host");
	snprintf(path, sizeof(path), "%s/answer", folder);
	dprintf(STDOUT_FILENO, "# host: %s %zu %u\n", verb, offset, value);

	answer = EVENTUALLY(!access(path, F_OK)) ? fopen(path, "r") : NULL;
	if (!answer)
		err(EXIT_FAILURE, "the host did not answer %s", verb);
	value = fgets(text, sizeof(text), answer) ? strtoul(text, NULL, 10) : 0;
	fclose(answer);
	unlink(path);
	return value;
}

/* Whether the kernel has logged @text since the last call. */
static bool logged(const char *text)
{
	static char log[1 << 18];
	int size = klogctl(KLOG_READ_CLEAR, log, sizeof(log));

	return size > 0 && memmem(log, size, text, strlen(text));
}

/* Checks that a client's buffer, program and queue work, and that the buffer kept its bytes. */
static void expect_to_carry_on(struct __test_metadata *_metadata, struct client *client,
			       uint32_t old_generation)
{
	int32_t *data = client->buffer.data;
	int32_t before = data[1];

	ASSERT_TRUE(EVENTUALLY(device_info(client->fd).state == DRM_WEFT_STATE_READY));
	EXPECT_NE(old_generation, device_info(client->fd).generation);
	EXPECT_EQ(WEFT_FAULT_NONE,
		  wait_fault(client->fd, client->queue,
			     submit_one(client, client->queue, client->increment)));
	EXPECT_EQ(before + 1, data[1]);
	EXPECT_EQ(1234, data[COUNT]);
}

/* The job lasts longer than the watchdog's patience, so this also tests the heartbeat. */
TEST_F(recovery, a_job_that_overruns_fails_alone)
{
	uint32_t generation = device_info(FD).generation;
	int fence = submit_exported(FD, QUEUE, job_of(CLIENT, CLIENT->endless));
	uint64_t next = submit_one(CLIENT, QUEUE, CLIENT->increment);

	ASSERT_GT(device_info(FD).job_timeout_ms, WEFT_LINK_WATCHDOG_MS);
	EXPECT_EQ(WEFT_FAULT_TIMEOUT, wait_fault(FD, QUEUE, 1));
	EXPECT_EQ(-ETIMEDOUT, sync_file_status(fence));
	EXPECT_EQ(WEFT_FAULT_NONE, wait_fault(FD, QUEUE, next));
	EXPECT_EQ(generation, device_info(FD).generation);
}

TEST_F(recovery, a_killed_firmware_fails_every_job_and_comes_back)
{
	uint32_t generation = device_info(FD).generation;
	struct gate gate = gate_create(FD);
	uint32_t other = queue_create(FD, CLIENT->context);
	int held = submit_exported(FD, other, job_behind(&gate, CLIENT, CLIENT->increment));

	DATA[COUNT] = 1234;
	for (int i = 0; i < 8; i++)
		submit_one(CLIENT, QUEUE, CLIENT->endless);
	host("KILL", 0, 0);
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(FD, QUEUE, 8));
	EXPECT_EQ(-EIO, sync_file_wait(held));
	gate_open(&gate);
	expect_to_carry_on(_metadata, CLIENT, generation);
	EXPECT_EQ(1, DATA[1]);
}

/* There are more objects to restore than the link can have requests pending. */
TEST_F_TIMEOUT(recovery, a_firmware_killed_while_idle_goes_unnoticed, LONG_TEST_S)
{
	uint32_t generation = device_info(FD).generation;
	struct client last;

	for (int i = 0; i < 2 * WEFT_LINK_MAX_PENDING; i++)
		buffer_create(FD, 1);
	client_open(&last);
	last.buffer.data[COUNT] = 1234;
	host("KILL", 0, 0);
	ASSERT_TRUE(EVENTUALLY(device_info(FD).generation != generation));
	expect_to_carry_on(_metadata, &last, generation);
	client_close(&last);
}

TEST_F(recovery, a_stopped_firmware_keeps_its_memory_until_it_resumes)
{
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);
	struct drm_weft_device_info before;
	struct client victim;

	DATA[COUNT] = 1234;
	client_open(&victim);
	before = device_info(FD);
	for (int i = 0; i < 8; i++)
		submit_one(&victim, victim.queue, victim.endless);
	host("STOP", 0, 0);

	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(victim.fd, victim.queue, 8));
	EXPECT_TRUE(logged("stopped answering"));
	client_close(&victim);
	/* This waits out the recovery, if any of it is left. */
	EXPECT_EQ(-EIO, try_submit(CLIENT, &job));
	EXPECT_EQ(DRM_WEFT_STATE_OFFLINE, device_info(FD).state);
	EXPECT_EQ(before.shared_memory_used, device_info(FD).shared_memory_used);
	EXPECT_EQ(-EIO, CALL(FD, BUFFER_CREATE, buffer_create, .size = 1));
	EXPECT_EQ(-EIO, CALL(FD, QUEUE_CREATE, queue_create, CLIENT->context));

	host("CONT", 0, 0);
	expect_to_carry_on(_metadata, CLIENT, before.generation);
	EXPECT_TRUE(
		EVENTUALLY(device_info(FD).shared_memory_used == before.shared_memory_used / 2));
}

TEST_F(recovery, the_watchdog_covers_requests_other_than_jobs)
{
	uint32_t generation = device_info(FD).generation;

	DATA[COUNT] = 1234;
	host("STOP", 0, 0);
	EXPECT_EQ(-EIO, CALL(FD, BUFFER_CREATE, buffer_create, .size = 1));
	host("KILL", 0, 0);
	expect_to_carry_on(_metadata, CLIENT, generation);
}

FIXTURE(bad_firmware)
{
	struct client client;
};

/* What the firmware writes while one job, whose cookie is 0, is pending. */
FIXTURE_VARIANT(bad_firmware)
{
	uint32_t reply_bytes;
	uint32_t cookie;
	uint32_t fault;
	uint32_t request_bytes;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(bad_firmware, part_of_a_reply) { 1 };
FIXTURE_VARIANT_ADD(bad_firmware, more_than_the_ring) { 2 * WEFT_LINK_REPLY_RING_SIZE };
FIXTURE_VARIANT_ADD(bad_firmware, cookie_out_of_range) { 64, .cookie = WEFT_LINK_MAX_PENDING };
FIXTURE_VARIANT_ADD(bad_firmware, cookie_not_pending) { 64, .cookie = 5 };
FIXTURE_VARIANT_ADD(bad_firmware, unknown_fault) { 64, .fault = 1000 };
FIXTURE_VARIANT_ADD(bad_firmware, head_past_the_tail) { .request_bytes = 4096 };
/* clang-format on */

FIXTURE_SETUP(bad_firmware)
{
	client_open(CLIENT);
}

FIXTURE_TEARDOWN(bad_firmware)
{
	client_close(CLIENT);
}

TEST_F(bad_firmware, loses_its_generation)
{
	uint32_t generation = device_info(FD).generation, tail;
	size_t reply;

	DATA[COUNT] = 1234;
	host("STOP", 0, 0);
	tail = host("peek", LINK(replies.tail), 0);
	reply = LINK(reply_ring) + tail % WEFT_LINK_REPLY_RING_SIZE;
	host("poke", reply + offsetof(struct weft_link_reply, cookie), variant->cookie);
	host("poke", reply + offsetof(struct weft_link_reply, fault.code), variant->fault);
	host("poke", LINK(requests.head),
	     host("peek", LINK(requests.head), 0) + variant->request_bytes);
	host("poke", LINK(replies.tail), tail + variant->reply_bytes);

	/* No doorbell rings, so the driver finds the reply at the watchdog's first check. */
	logged("");
	EXPECT_EQ(WEFT_FAULT_WATCHDOG,
		  wait_fault(FD, QUEUE, submit_one(CLIENT, QUEUE, CLIENT->increment)));
	EXPECT_TRUE(logged("broke the link protocol"));
	host("KILL", 0, 0);
	expect_to_carry_on(_metadata, CLIENT, generation);
}

TEST_HARNESS_MAIN
