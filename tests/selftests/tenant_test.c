// SPDX-License-Identifier: MIT
/* Tenants: which cgroup a file belongs to, its limits, and its weight. */
#include <limits.h>
#include <linux/capability.h>
#include <sys/wait.h>

#include "admin.h"
#include "fixture.h"
#include "system.h"

#define PAGE ((uint64_t)getpagesize())

static const struct weft_cmd_program null_program = { WEFT_CMD_MAGIC, WEFT_CMD_VERSION };

/* Two clients in the cgroup "one", and a stranger in "two". */
FIXTURE(tenant)
{
	uint64_t one, two;
	struct client client, sibling, stranger;
	int admin;
};

FIXTURE_SETUP(tenant)
{
	self->admin = device_open();
	self->one = cgroup_create("one");
	self->two = cgroup_create("two");
	client_adopt(CLIENT, open_in_cgroup(DEVICE_NODE, "one"));
	client_adopt(&self->sibling, open_in_cgroup(DEVICE_NODE, "one"));
	client_adopt(&self->stranger, open_in_cgroup(DEVICE_NODE, "two"));
}

FIXTURE_TEARDOWN(tenant)
{
	const uint64_t cgroups[] = { 0, self->one, self->two };

	for (size_t i = 0; i < ARRAY_SIZE(cgroups); i++)
		EXPECT_EQ(0, CALL(self->admin, TENANT_SET, tenant_set, cgroups[i],
				  DRM_WEFT_TENANT_CLEAR));
	client_close(CLIENT);
	client_close(&self->sibling);
	client_close(&self->stranger);
	EXPECT_TRUE(EVENTUALLY(!device_info(self->admin).shared_memory_used));
	close(self->admin);
}

#define SET(cgroup, ...) CALL(self->admin, TENANT_SET, tenant_set, cgroup, __VA_ARGS__)
#define LIMIT(field, value) ASSERT_EQ(0, SET(self->one, .limits.field = (value)))
#define SIBLING (self->sibling.fd)
#define STRANGER (self->stranger.fd)

static int try_buffer(int fd, uint64_t size)
{
	return CALL(fd, BUFFER_CREATE, buffer_create, size);
}

static int try_program(int fd)
{
	return CALL(fd, PROGRAM_CREATE, program_create, (uintptr_t)&null_program,
		    sizeof(null_program));
}

TEST_F(tenant, is_the_openers_cgroup_and_adds_up_its_files)
{
	struct drm_weft_tenant_info info = tenant_info(FD);

	EXPECT_EQ(self->one, info.cgroup);
	EXPECT_EQ(self->one, fdinfo_value(FD, "weft-tenant:"));
	EXPECT_EQ(self->two, tenant_info(STRANGER).cgroup);
	EXPECT_EQ(DRM_WEFT_WEIGHT_DEFAULT, info.weight);
	EXPECT_EQ(8, info.used.buffers);
	EXPECT_EQ(6, info.used.programs);
	EXPECT_EQ(2, info.used.contexts);
	EXPECT_EQ(2, info.used.queues);
	EXPECT_EQ(8 * PAGE, info.used.memory);
}

TEST_F(tenant, takes_in_the_cgroups_below_it_once_it_is_named)
{
	int before = open_in_cgroup(DEVICE_NODE, "one/below"), during, after;
	uint64_t below = cgroup_create("one/below");

	ASSERT_EQ(0, SET(self->one, 0));
	during = open_in_cgroup(DEVICE_NODE, "one/below");
	ASSERT_EQ(0, SET(self->one, DRM_WEFT_TENANT_CLEAR));
	after = open_in_cgroup(DEVICE_NODE, "one/below");
	EXPECT_EQ(below, tenant_info(before).cgroup);
	EXPECT_EQ(self->one, tenant_info(during).cgroup);
	EXPECT_EQ(below, tenant_info(after).cgroup);
	close(before);
	close(during);
	close(after);
	EXPECT_EQ(0, rmdir("/sys/fs/cgroup/one/below"));
}

TEST_F(tenant, settings_come_from_itself_then_the_defaults_then_the_driver)
{
	const struct drm_weft_limits own = { 101, 102, 103, 104, 105, 106, 107, 108 };
	struct drm_weft_limits builtin = device_limits(FD), limits;

	EXPECT_EQ(device_info(FD).shared_memory / (is_local(FD) ? 2 : 1), builtin.memory);
	ASSERT_EQ(0, SET(0, .weight = 7, .limits.jobs = 9));
	ASSERT_EQ(0, SET(self->one, .weight = 300, .limits = own));
	limits = device_limits(FD);
	EXPECT_EQ(0, memcmp(&own, &limits, sizeof(own)));
	EXPECT_EQ(300, tenant_info(FD).weight);
	EXPECT_EQ(7, tenant_info(STRANGER).weight);

	ASSERT_EQ(0, SET(self->one, 0));
	EXPECT_EQ(9, device_limits(FD).jobs);
	EXPECT_EQ(builtin.queues, device_limits(FD).queues);
	ASSERT_EQ(0, SET(0, DRM_WEFT_TENANT_CLEAR));
	limits = device_limits(FD);
	EXPECT_EQ(0, memcmp(&builtin, &limits, sizeof(limits)));
}

TEST_F(tenant, settings_outlast_its_files)
{
	ASSERT_EQ(0, SET(self->two, .weight = 5));
	client_close(&self->stranger);
	client_adopt(&self->stranger, open_in_cgroup(DEVICE_NODE, "two"));
	EXPECT_EQ(5, tenant_info(STRANGER).weight);
}

TEST_F(tenant, set_refuses_bad_arguments)
{
	EXPECT_EQ(-EINVAL, SET(self->one, 1 << 1));
	EXPECT_EQ(-EINVAL, SET(self->one, .weight = DRM_WEFT_WEIGHT_MAX + 1));
	EXPECT_EQ(-EINVAL, SET(self->one, DRM_WEFT_TENANT_CLEAR, .weight = 1));
	EXPECT_EQ(-EINVAL, SET(self->one, DRM_WEFT_TENANT_CLEAR, .limits.engine_memory = 1));
	EXPECT_EQ(-ENOENT, SET(UINT32_MAX, .weight = 1));
	EXPECT_EQ(0, SET(UINT32_MAX, DRM_WEFT_TENANT_CLEAR));
	set_capability(CAP_SYS_ADMIN, false);
	EXPECT_EQ(-EACCES, SET(self->one, .weight = 1));
	set_capability(CAP_SYS_ADMIN, true);
}

/* Runs "weft tenant" with up to 15 arguments, and returns its exit status. */
#define COMMAND(...) run_command((const char *[18]){ "weft", "tenant", __VA_ARGS__ })

static int run_command(const char **arguments)
{
	const char *weftd = getenv("WEFTD");
	char path[PATH_MAX];
	pid_t child;
	int status;

	if (!weftd)
		return -1;
	/* The command lies beside the daemon, and its name lacks only the "d". */
	snprintf(path, sizeof(path), "%.*s", (int)strlen(weftd) - 1, weftd);
	child = fork();
	if (!child) {
		close(STDERR_FILENO);
		execv(path, (char *const *)arguments);
		_exit(127);
	}
	return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST_F_TIMEOUT(tenant, is_set_from_the_command_line, LONG_TEST_S)
{
	const char *one = "/sys/fs/cgroup/one";
	const uint32_t statuses = device_limits(FD).statuses;
	struct drm_weft_limits expected = { 11, 12, 13, 14, 15, statuses, 3ull << 30, 4096 };
	struct drm_weft_limits limits;

	ASSERT_EQ(0, COMMAND(one, "--weight=25", "--limit=buffers=11", "--limit=programs=12",
			     "--limit=contexts=13", "--limit=queues=14", "--limit=jobs=15",
			     "--limit=memory=3g", "--limit=engine-memory=4096"));
	limits = device_limits(FD);
	EXPECT_EQ(0, memcmp(&expected, &limits, sizeof(limits)));
	ASSERT_EQ(0, COMMAND("default", "--weight=7", "--device=accel0"));
	EXPECT_EQ(25, tenant_info(FD).weight);
	ASSERT_EQ(0, COMMAND(one, "--clear"));

	EXPECT_EQ(2, COMMAND(one, "--limit=jobs=1K"));
	EXPECT_EQ(2, COMMAND(one, "--limit=memory=99999999T"));
	EXPECT_EQ(2, COMMAND(one, "--clear", "--weight=1"));
	EXPECT_EQ(1, COMMAND("/proc", "--weight=1"));
	EXPECT_EQ(7, tenant_info(FD).weight);
}

TEST_F(tenant, limits_buffers)
{
	uint32_t handle;

	LIMIT(buffers, 9);
	handle = buffer_create(FD, 1);
	EXPECT_EQ(-ENOSPC, try_buffer(SIBLING, 1));
	EXPECT_EQ(0, try_buffer(STRANGER, 1));
	ASSERT_EQ(0, buffer_close(FD, handle));
	EXPECT_EQ(0, try_buffer(SIBLING, 1));
}

TEST_F(tenant, limits_programs)
{
	LIMIT(programs, 6);
	EXPECT_EQ(-ENOSPC, try_program(SIBLING));
	EXPECT_EQ(0, try_program(STRANGER));
	ASSERT_EQ(0, CALL(FD, PROGRAM_DESTROY, destroy, CLIENT->endless));
	EXPECT_EQ(0, try_program(SIBLING));
}

TEST_F(tenant, limits_contexts)
{
	LIMIT(contexts, 2);
	EXPECT_EQ(-ENOSPC, CALL(SIBLING, CONTEXT_CREATE, context_create, 0));
	EXPECT_EQ(0, CALL(STRANGER, CONTEXT_CREATE, context_create, 0));
	ASSERT_EQ(0, CALL(FD, CONTEXT_DESTROY, destroy, CLIENT->context));
	EXPECT_EQ(0, CALL(SIBLING, CONTEXT_CREATE, context_create, 0));
}

TEST_F(tenant, limits_queues)
{
	LIMIT(queues, 2);
	EXPECT_EQ(-ENOSPC, CALL(SIBLING, QUEUE_CREATE, queue_create, self->sibling.context));
	EXPECT_EQ(0, CALL(STRANGER, QUEUE_CREATE, queue_create, self->stranger.context));
	ASSERT_EQ(0, CALL(FD, QUEUE_DESTROY, destroy, QUEUE));
	EXPECT_EQ(0, CALL(SIBLING, QUEUE_CREATE, queue_create, self->sibling.context));
}

static int try_batch(struct client *client, uint32_t count, uint32_t flags)
{
	struct drm_weft_job job = job_of(client, client->increment), jobs[] = { job, job, job };

	return CALL(client->fd, SUBMIT, submit, client->queue, flags, ARRAY(jobs, count));
}

TEST_F(tenant, limits_jobs)
{
	struct gate gate = gate_create(FD);
	struct drm_weft_job job = job_behind(&gate, CLIENT, CLIENT->increment);

	LIMIT(jobs, 2);
	submit(FD, QUEUE, &job, 1);
	EXPECT_EQ(-ENOSPC, try_batch(&self->sibling, 3, 0));
	EXPECT_EQ(-EBUSY, try_batch(&self->sibling, 2, DRM_WEFT_SUBMIT_NONBLOCK));
	EXPECT_EQ(0, try_batch(&self->stranger, 3, DRM_WEFT_SUBMIT_NONBLOCK));
	gate_open(&gate);
	EXPECT_EQ(0, try_batch(&self->sibling, 2, 0));
}

TEST_F(tenant, limits_statuses)
{
	struct drm_weft_ack_range first = { QUEUE, 1, 1 };

	LIMIT(statuses, 3);
	ASSERT_EQ(0, try_batch(CLIENT, 3, 0));
	EXPECT_EQ(-ENOSPC, try_batch(&self->sibling, 1, 0));
	EXPECT_EQ(0, try_batch(&self->sibling, 1, DRM_WEFT_SUBMIT_NO_STATUS));
	EXPECT_EQ(0, try_batch(&self->stranger, 3, 0));
	ASSERT_EQ(0, CALL(FD, ACK, ack, ARRAY(&first, 1)));
	EXPECT_EQ(0, try_batch(&self->sibling, 1, 0));
	EXPECT_EQ(-ENOSPC, try_batch(&self->sibling, 1, 0));
	ASSERT_EQ(0, CALL(FD, QUEUE_DESTROY, destroy, QUEUE));
	EXPECT_EQ(0, try_batch(&self->sibling, 2, 0));
}

TEST_F(tenant, limits_memory_of_every_kind)
{
	int refusal = is_local(FD) ? -ENOSPC : -EOPNOTSUPP;
	int32_t *data;
	int dma_buf = udmabuf_create(PAGE, &data);
	uint32_t handle;

	LIMIT(memory, 10 * PAGE);
	handle = buffer_create(FD, PAGE + 1);
	EXPECT_EQ(-ENOSPC, try_buffer(SIBLING, 1));
	EXPECT_EQ(-ENOSPC, try_program(SIBLING));
	EXPECT_EQ(refusal, CALL(SIBLING, BUFFER_USERPTR, buffer_userptr, (uintptr_t)data, PAGE));
	EXPECT_EQ(refusal, try_import(SIBLING, dma_buf));
	EXPECT_EQ(0, try_buffer(STRANGER, 16 * PAGE));

	ASSERT_EQ(0, buffer_close(FD, handle));
	if (is_local(FD)) {
		buffer_pin(SIBLING, data, PAGE, 0);
		buffer_import(SIBLING, dma_buf);
	} else {
		buffer_create(SIBLING, 2 * PAGE);
	}
	EXPECT_EQ(10 * PAGE, tenant_info(FD).used.memory);
}

TEST_F(tenant, pays_for_a_handle_to_anothers_buffer)
{
	int theirs = buffer_export(STRANGER, buffer_create(STRANGER, 4 * PAGE), 0);
	int ours = buffer_export(SIBLING, buffer_create(SIBLING, PAGE), 0);
	uint32_t handle;

	LIMIT(memory, 12 * PAGE);
	EXPECT_EQ(-ENOSPC, try_import(FD, theirs));
	LIMIT(memory, 13 * PAGE);
	handle = buffer_import(FD, theirs);
	EXPECT_EQ(0, try_import(FD, ours));
	EXPECT_EQ(13 * PAGE, tenant_info(FD).used.memory);
	ASSERT_EQ(0, buffer_close(FD, handle));
	EXPECT_EQ(9 * PAGE, tenant_info(FD).used.memory);
	EXPECT_EQ(8 * PAGE, tenant_info(STRANGER).used.memory);
	close(theirs);
	close(ours);
}

/* The PCI link's memory is the host's, and so no concern of a guest's cgroups. */
TEST_F(tenant, pages_are_charged_to_the_memory_cgroup)
{
	cgroup_create("small");
	write_file("/sys/fs/cgroup/small/memory.max", "8M");
	cgroup_enter("small");
	EXPECT_EQ(0, try_buffer(FD, 2 << 20));
	EXPECT_EQ(is_local(FD),
		  value_after(read_text("/sys/fs/cgroup/small/memory.current"), "") >= 2 << 20);
	EXPECT_EQ(is_local(FD) ? -ENOMEM : 0, try_buffer(FD, 10 << 20));
	cgroup_enter("");
	EXPECT_EQ(0, rmdir("/sys/fs/cgroup/small"));
}

/*
 * Both jobs start together, and the firmware's own account is compared when the heavier tenant's
 * reaches the timeout. The bound is far from the ninth that is due, to allow for a busy host.
 */
TEST_F_TIMEOUT(tenant, gets_engine_time_by_weight, LONG_TEST_S)
{
	struct client *light = &self->stranger;
	struct gate gate = gate_create(FD);
	struct drm_weft_job job = job_behind(&gate, CLIENT, CLIENT->endless);
	struct drm_weft_sync wait = { DRM_WEFT_SYNC_FILE };
	uint64_t heavy_ns;

	ASSERT_EQ(0, SET(self->one, .weight = 9 * DRM_WEFT_WEIGHT_DEFAULT));
	submit(FD, QUEUE, &job, 1);
	wait.handle = syncobj_export(FD, gate.wait.handle);
	job = job_of(light, light->endless);
	job.waits = ARRAY(&wait, 1);
	submit(light->fd, light->queue, &job, 1);
	gate_open(&gate);

	heavy_ns = wait_status(FD, QUEUE, 1, 0).busy_ns;
	ASSERT_EQ(0, CALL(light->fd, CANCEL, cancel, light->queue, .first = 1, .last = 1));
	EXPECT_NE(0, wait_status(light->fd, light->queue, 1, 0).busy_ns);
	EXPECT_LT(wait_status(light->fd, light->queue, 1, 0).busy_ns, heavy_ns / 2);
}

TEST_F(tenant, cannot_keep_another_off_the_ring)
{
	struct drm_weft_job jobs[40];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = job_of(CLIENT, CLIENT->endless);
	/* The more queues share the engine, the longer it is until any job times out. */
	for (int i = 0; i < 32; i++)
		submit(FD, queue_create(FD, CLIENT->context), jobs, ARRAY_SIZE(jobs));
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(&self->stranger, self->stranger.increment));
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(&self->sibling, self->sibling.increment));
	EXPECT_EQ(0, fdinfo_value(FD, "weft-jobs-done:"));
}

TEST_HARNESS_MAIN
