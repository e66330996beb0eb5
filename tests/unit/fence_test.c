// SPDX-License-Identifier: MIT
/* Cancelling fences, polling them and being called back, on every kind of device. */
#include <pthread.h>
#include <semaphore.h>

#include "device_fixture.h"

static struct weft_fence *submit(struct weft_queue *queue, struct weft_job job)
{
	struct weft_fence *fence;

	MUST(weft_queue_submit(queue, &job, 1, &fence));
	return fence;
}

/* A job that runs until it is cancelled, and has written to its cell when this returns. */
static struct weft_fence *start_endless(struct weft_queue *queue, const struct cell *cell)
{
	struct weft_job jobs[] = { job_on(load_step(weft_queue_device(queue)), cell),
				   job_on(load_busy(weft_queue_device(queue), 1 << 30), cell) };
	struct weft_fence *first = submit(queue, jobs[0]), *fence = submit(queue, jobs[1]);

	MUST(finish(first));
	weft_program_release(jobs[0].program);
	weft_program_release(jobs[1].program);
	return fence;
}

TEST_F(device, a_retained_fence_outlives_its_first_handle)
{
	struct weft_fence *fence = submit(self->queue, job_on(self->failure, &self->a));

	EXPECT_EQ(fence, weft_fence_retain(fence));
	EXPECT_EQ(-ERANGE, finish(fence));
	EXPECT_EQ(0, finish(submit(self->queue, job_on(self->step, &self->b))));
	EXPECT_ERROR(-ERANGE, LABEL, finish(fence));
}

TEST_F(device, cancelling_stops_a_running_job_and_fails_its_dependants)
{
	struct weft_fence *endless = start_endless(self->queue, &self->b), *dependant, *behind;
	struct weft_job job = job_on(self->step, &self->a);

	behind = submit(self->queue, job);
	job.waits = &endless;
	job.nr_waits = 1;
	dependant = submit(self->other, job);
	EXPECT_EQ(-ETIME, weft_fence_wait(endless, 20000000));
	EXPECT_EQ(0, weft_fence_cancel(endless));
	EXPECT_ERROR(-ECANCELED, "was cancelled", finish(endless));
	EXPECT_ERROR(-ECANCELED, "waited for", finish(dependant));
	EXPECT_EQ(0, finish(behind));
	EXPECT_EQ(stepped(0, 1), self->a.data[0]);
}

TEST_F(device, a_cancelled_batch_that_waits_never_runs)
{
	struct weft_job jobs[] = { job_on(self->step, &self->a), job_on(self->step, &self->a) };
	struct weft_fence *endless = start_endless(self->queue, &self->b), *queued;
	int fd;

	jobs[0].waits = &endless;
	jobs[0].nr_waits = 1;
	ASSERT_EQ(0, weft_queue_submit(self->other, jobs, 2, &queued));
	ASSERT_EQ(0, weft_fence_fd(queued, &fd));
	EXPECT_EQ(0, weft_fence_cancel(queued));
	EXPECT_TRUE(readable(fd, -1));
	EXPECT_ERROR(-ECANCELED, "was cancelled", finish(queued));
	EXPECT_EQ(0, self->a.data[0]);
	EXPECT_EQ(-ETIME, weft_fence_wait(endless, 0));
	EXPECT_EQ(0, weft_fence_cancel(endless));
	EXPECT_EQ(-ECANCELED, finish(endless));
	close(fd);
}

TEST_F(device, cancelling_too_late_changes_nothing)
{
	struct weft_fence *fence = submit(self->queue, job_on(self->step, &self->a));

	EXPECT_EQ(0, weft_fence_wait(fence, WEFT_FOREVER));
	EXPECT_EQ(0, weft_fence_cancel(fence));
	EXPECT_EQ(0, finish(fence));
}

TEST_F(device, a_descriptor_is_readable_exactly_when_a_wait_would_end)
{
	struct weft_fence *fence = start_endless(self->queue, &self->b);
	int early, late;
	uint64_t junk;

	ASSERT_EQ(0, weft_fence_fd(fence, &early));
	EXPECT_FALSE(readable(early, 10));
	EXPECT_EQ(0, weft_fence_cancel(fence));
	EXPECT_EQ(-ECANCELED, weft_fence_wait(fence, WEFT_FOREVER));
	EXPECT_TRUE(readable(early, 0));
	ASSERT_EQ(0, weft_fence_fd(fence, &late));
	weft_fence_release(fence);
	EXPECT_EQ(sizeof(junk), read(early, &junk, sizeof(junk)));
	close(early);
	EXPECT_TRUE(readable(late, 0));
	close(late);
}

TEST_F(device, a_descriptor_outlives_its_fence)
{
	struct weft_fence *fence;
	int fd;

	weft_fence_release(submit(self->queue, job_on(self->slow, &self->b)));
	fence = submit(self->queue, job_on(self->step, &self->a));
	ASSERT_EQ(0, weft_fence_fd(fence, &fd));
	weft_fence_release(fence);
	EXPECT_TRUE(readable(fd, -1));
	close(fd);
}

struct calls {
	sem_t made;
	int count, status;
	char message[128];
	pthread_t thread;
	struct weft_queue *queue; /* if set, the callback runs @job on it */
	struct weft_job job;
};

static void note_call(int status, void *context)
{
	struct calls *calls = context;

	calls->count++;
	calls->status = status;
	calls->thread = pthread_self();
	snprintf(calls->message, sizeof(calls->message), "%s", weft_last_error());
	if (calls->queue)
		calls->status = finish(submit(calls->queue, calls->job));
	weft_set_error(0, "not the fence's");
	sem_post(&calls->made);
}

TEST_F(device, each_callback_comes_once_with_the_status)
{
	struct weft_fence *endless = start_endless(self->queue, &self->b);
	struct weft_fence *fence = submit(self->queue, job_on(self->failure, &self->a));
	struct calls calls[3] = { 0 };

	for (int i = 0; i < 3; i++)
		sem_init(&calls[i].made, 0, 0);
	EXPECT_ERROR(-EINVAL, "NULL", weft_fence_add_callback(fence, NULL, NULL));
	ASSERT_EQ(0, weft_fence_add_callback(fence, note_call, &calls[0]));
	ASSERT_EQ(0, weft_fence_add_callback(fence, note_call, &calls[1]));
	EXPECT_EQ(-ETIME, weft_fence_wait(fence, 10000000));
	EXPECT_EQ(-1, sem_trywait(&calls[0].made));
	EXPECT_EQ(0, weft_fence_cancel(endless));
	sem_wait(&calls[1].made);
	EXPECT_EQ(0, sem_trywait(&calls[0].made));

	ASSERT_EQ(0, weft_fence_add_callback(fence, note_call, &calls[2]));
	weft_fence_release(fence);
	sem_wait(&calls[2].made);
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(1, calls[i].count);
		EXPECT_EQ(-ERANGE, calls[i].status);
		EXPECT_STREQ(LABEL ": index 99999 is out of range", calls[i].message);
		EXPECT_FALSE(pthread_equal(calls[i].thread, pthread_self()));
	}
	weft_fence_release(endless);
}

TEST_F(device, a_callback_may_submit_and_wait)
{
	struct calls calls = { .queue = self->queue, .job = job_on(self->step, &self->a) };
	struct weft_fence *fence = submit(self->queue, calls.job);

	sem_init(&calls.made, 0, 0);
	ASSERT_EQ(0, weft_fence_add_callback(fence, note_call, &calls));
	weft_fence_release(fence);
	sem_wait(&calls.made);
	EXPECT_EQ(0, calls.status);
	EXPECT_EQ(stepped(0, 2), self->a.data[0]);
}

static void post(int status, void *semaphore)
{
	sem_post(semaphore);
}

/* Two threads submit, watch and wait at once. */
static void *watch_many(void *queue)
{
	struct cell cell = new_cell(weft_queue_device(queue));
	struct weft_job job = job_on(load_step(weft_queue_device(queue)), &cell);
	sem_t made;

	sem_init(&made, 0, 0);
	for (int i = 0; i < 200; i++) {
		struct weft_fence *fence = submit(queue, job);

		MUST(weft_fence_add_callback(fence, post, &made));
		if (i % 3 == 0)
			MUST(weft_fence_wait(fence, WEFT_FOREVER));
		weft_fence_release(fence);
	}
	for (int i = 0; i < 200; i++)
		sem_wait(&made);
	MUST(cell.data[0] != stepped(0, 200) || !sem_trywait(&made));
	weft_program_release(job.program);
	weft_buffer_release(cell.buffer);
	return NULL;
}

TEST_F(device, no_callback_is_lost_in_a_race)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, watch_many, self->other));
	watch_many(self->queue);
	EXPECT_EQ(0, pthread_join(thread, NULL));
}

/* The harness's time limit fails the test if they stay. */
TEST_F(device, the_last_callback_frees_the_thread_and_its_descriptors)
{
	int threads, fds = count_entries("/proc/self/fd");
	struct weft_device *device = open_chosen();
	struct cell cell = new_cell(device);
	struct weft_job job = job_on(load_busy(device, 5000), &cell);
	struct weft_fence *fence;
	struct weft_queue *queue;
	sem_t made;

	sem_init(&made, 0, 0);
	ASSERT_EQ(0, weft_queue_create(device, NULL, &queue));
	ASSERT_EQ(0, finish(submit(queue, job)));
	threads = count_threads();
	fence = submit(queue, job);
	ASSERT_EQ(0, weft_fence_add_callback(fence, post, &made));
	EXPECT_EQ(threads + 1, count_threads());

	weft_fence_release(fence);
	weft_program_release(job.program);
	weft_buffer_release(cell.buffer);
	weft_queue_release(queue);
	weft_device_release(device);
	sem_wait(&made);
	while (count_threads() > threads || count_entries("/proc/self/fd") > fds)
		usleep(1000);
	check_leaks();
}

TEST_HARNESS_MAIN
