// SPDX-License-Identifier: MIT
/*
 * A GPU fault as a guest sees it. weftd must be on the double, with HIP_DOUBLE_FAULT naming the
 * kernel that reduces integers.
 */
#include <kselftest_harness.h>

#include "rig.h"

#define COUNT 64
#define POLL_US 10000

static struct weft_program *load_reduce(struct rig *rig)
{
	const struct weft_cmd_view views[] = { WORDS(0, 0, 1), DENSE(0, 4, WEFT_CMD_U32, 1, 8) };
	const struct weft_cmd_reduce sum = { WEFT_REDUCE_SUM };
	struct encoder encoder;

	encoder_init(&encoder, 1);
	encode(&encoder,
	       &(struct encode_command){ WEFT_KERNEL_REDUCE, .nr_views = 2, .views = views,
					 .params = &sum, .params_size = sizeof(sum) });
	return rig_load(rig, &encoder);
}

FIXTURE(tenants)
{
	struct rig culprit, bystander, newcomer;
};

FIXTURE_SETUP(tenants)
{
	rig_open(&self->culprit);
	rig_open(&self->bystander);
}

FIXTURE_TEARDOWN(tenants)
{
	rig_close(&self->culprit);
	rig_close(&self->bystander);
	rig_close(&self->newcomer);
}

TEST_F_TIMEOUT(tenants, a_fault_restarts_the_worker_and_loses_every_gpu_context, 120)
{
	struct rig *culprit = &self->culprit, *bystander = &self->bystander;
	struct rig *newcomer = &self->newcomer;
	struct weft_device_info info = { .size = sizeof(info) };
	struct weft_region out = rig_shared(bystander, COUNT, 0), fresh;
	const struct weft_job *job =
		JOB(rig_load_chain(bystander, COUNT, 2), rig_engine(bystander, COUNT),
		    rig_shared(bystander, COUNT, 5), out);
	int err;

	ASSERT_EQ(0, weft_queue_run(bystander->queue, job, 1));
	EXPECT_ERROR(-EIO, "the GPU of device accel0 failed with HIP error 700",
		     weft_queue_run(culprit->queue,
				    JOB(load_reduce(culprit), rig_engine(culprit, COUNT)), 1));

	/* A job that is sent before the driver has noticed fails with the old worker. */
	while ((err = weft_queue_run(bystander->queue, job, 1)) == -EIO)
		usleep(POLL_US);
	EXPECT_ERROR(-ECANCELED, "a firmware restart destroyed its engine memory", err);
	EXPECT_EQ(0, rig_chain_errors(out, 5, 2));

	do {
		usleep(POLL_US);
		MUST(weft_device_get_info(bystander->device, &info));
	} while (strcmp(info.state, "ready") != 0);
	rig_open(newcomer);
	fresh = rig_shared(newcomer, COUNT, 0);
	EXPECT_EQ(0, weft_queue_run(newcomer->queue,
				    JOB(rig_load_chain(newcomer, COUNT, 2),
					rig_engine(newcomer, COUNT), rig_shared(newcomer, COUNT, 9),
					fresh),
				    1));
	EXPECT_EQ(0, rig_chain_errors(fresh, 9, 2));
	EXPECT_EQ(-ECANCELED, weft_queue_run(bystander->queue, job, 1));
}

TEST_HARNESS_MAIN
