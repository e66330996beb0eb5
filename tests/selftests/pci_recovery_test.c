// SPDX-License-Identifier: MIT
/* Recovery on the PCI link, where the host stops or impersonates the firmware. */
#include <stddef.h>

#include "admin.h"
#include "recovery.h"
#include "weft_link.h"

#define LINK(field) offsetof(struct weft_link_control, field)

CLIENT_FIXTURE(recovery)

TEST_F(recovery, a_stopped_firmware_keeps_its_memory_until_it_resumes)
{
	struct drm_weft_job job = job_of(CLIENT, CLIENT->increment);
	struct drm_weft_device_info before;
	struct client victim;
	uint64_t last;

	DATA[COUNT] = KEPT;
	client_open(&victim);
	before = device_info(FD);
	last = keep_busy(&victim);
	host("STOP", 0, 0);

	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(victim.fd, victim.queue, last));
	EXPECT_TRUE(kernel_logged("stopped answering"));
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
	uint64_t seq;

	DATA[COUNT] = KEPT;
	host("STOP", 0, 0);
	tail = host("peek", LINK(replies.tail), 0);
	reply = LINK(reply_ring) + tail % WEFT_LINK_REPLY_RING_SIZE;
	host("poke", reply + offsetof(struct weft_link_reply, cookie), variant->cookie);
	host("poke", reply + offsetof(struct weft_link_reply, fault.code), variant->fault);
	host("poke", LINK(requests.head),
	     host("peek", LINK(requests.head), 0) + variant->request_bytes);
	/* No doorbell rings, so the driver finds the reply at the first check after the submit. */
	ASSERT_TRUE(EVENTUALLY(!value_after(read_text("/sys/kernel/debug/accel/*/state"), "due")));
	host("poke", LINK(replies.tail), tail + variant->reply_bytes);
	kernel_logged(""); /* empties the log */
	seq = submit_one(CLIENT, QUEUE, CLIENT->increment);
	EXPECT_EQ(WEFT_FAULT_WATCHDOG, wait_fault(FD, QUEUE, seq));
	EXPECT_TRUE(kernel_logged("broke the link protocol"));
	host("KILL", 0, 0);
	expect_to_carry_on(_metadata, CLIENT, generation);
}

TEST_HARNESS_MAIN
