// SPDX-License-Identifier: MIT
/* A weftd of the test's own, which serves this kernel's tenants and a mock VM at once. */
#include "admin.h"
#include "recovery.h"
#include "weftd/guest.h"

#define SOCKET "/dev/shm/local_daemon_test.sock"

FIXTURE(both)
{
	pid_t weftd;
	struct client client;
	struct guest vm;
};

FIXTURE_SETUP(both)
{
	host("TERMD", 0, 0);
	host("WAITD", 0, 0);
	ASSERT_TRUE(EVENTUALLY(access(DEVICE_NODE, F_OK)));
	self->weftd = WEFTD(NULL, "--threads=1", "--job-timeout-ms=1500", "--memory=8M",
			    "--private-memory=1M", "--local", "--socket", SOCKET);
	ASSERT_TRUE(EVENTUALLY(!access(SOCKET, F_OK)));
	client_open(CLIENT);
	ASSERT_TRUE(guest_connect(&self->vm, SOCKET));
}

FIXTURE_TEARDOWN(both)
{
	client_close(CLIENT);
	kill(self->weftd, SIGTERM);
	EXPECT_EQ(0, exit_status(self->weftd));
	host("START", 0, 0);
}

/* Two cgroups and the VM run until each job has used up its time, which they do together. */
TEST_F_TIMEOUT(both, a_vm_gets_as_much_as_each_cgroup, LONG_TEST_S)
{
	struct drm_weft_wait local;
	struct weft_link_reply remote;
	struct client other;

	client_open_apart(&other, "other");
	submit_one(&other, other.queue, other.endless);
	submit_one(CLIENT, QUEUE, CLIENT->endless);
	guest_post_job(&self->vm, ENDLESS, 0, 0);
	remote = guest_reply(&self->vm);
	must(CALL(FD, CANCEL, cancel, QUEUE, 0, 1, 1), "cancel");
	local = wait_status(FD, QUEUE, 1, 0);

	EXPECT_EQ(WEFT_FAULT_TIMEOUT, remote.fault.code);
	/* If the local link were one tenant, the cgroup would have had half as much as the VM. */
	EXPECT_LE(45, 100 * local.busy_ns / (local.busy_ns + remote.busy_ns));
	client_close(&other);
}

TEST_F_TIMEOUT(both, a_new_worker_serves_both, LONG_TEST_S)
{
	uint32_t generation = device_info(FD).generation;
	pid_t worker = worker_of(self->weftd);

	DATA[COUNT] = KEPT;
	ASSERT_LT(0, worker);
	kill(worker, SIGKILL);
	guest_wait_for_generation(&self->vm);
	guest_start(&self->vm, 0);
	EXPECT_TRUE(guest_computes(&self->vm));
	ASSERT_TRUE(EVENTUALLY(device_info(FD).generation != generation));
	expect_to_carry_on(_metadata, CLIENT, generation);
}

TEST_F_TIMEOUT(both, each_cgroup_has_its_own_budget_for_programs, LONG_TEST_S)
{
	struct encoder code;
	struct client other;
	int err = 0, count;

	encoder_init(&code, 1);
	for (int i = 0; i < 100; i++)
		encode_copy(&code, DENSE(0, 0, WEFT_CMD_U8, 1), DENSE(0, 1, WEFT_CMD_U8, 1));
	for (count = 0; count < 50 && !err; count++)
		err = CALL(FD, PROGRAM_CREATE, program_create, .pointer = (uintptr_t)code.code,
			   .size = code.size);
	EXPECT_EQ(-ENOMEM, err);
	EXPECT_LT(2, count);

	client_open_apart(&other, "other");
	program_create(other.fd, code.code, code.size);
	client_close(&other);
	encoder_free(&code);
}

TEST_HARNESS_MAIN
