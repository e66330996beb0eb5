// SPDX-License-Identifier: MIT
/* Task graphs and futures, with tasks on the host alone. */
#include "task_fixture.h"

FIXTURE(host)
{
	struct weft_task_graph *graph;
	struct probe a, b, c, d, e;
};

FIXTURE_SETUP(host)
{
	self->graph = new_task_graph(0);
	add_probe(self->graph, "a", &self->a);
	add_probe(self->graph, "b", &self->b);
	add_probe(self->graph, "c", &self->c);
	add_probe(self->graph, "d", &self->d);
	add_probe(self->graph, "e", &self->e);
}

FIXTURE_TEARDOWN(host)
{
	release_all();
	check_leaks();
}

static void freeze(struct weft_task_graph *graph, const char *edges)
{
	add_edges(graph, edges);
	MUST(weft_task_graph_freeze(graph));
}

/* Returns once @probe is running, which then waits for its "go". */
static void execute_up_to(struct weft_task_graph *graph, struct probe *probe)
{
	probe->blocks = true;
	MUST(weft_task_graph_execute(graph));
	sem_wait(&probe->started);
}

TEST_F(host, a_graph_runs_in_order_again_after_each_reset)
{
	freeze(self->graph, "ed dc db ca ba");
	for (int run = 1; run <= 50; run++) {
		ASSERT_EQ(0, run_graph(self->graph));
		EXPECT_EQ(5 * run, self->a.nr_runs + self->b.nr_runs + self->c.nr_runs +
					   self->d.nr_runs + self->e.nr_runs);
		EXPECT_TRUE(self->e.tick < self->d.tick && self->d.tick < self->c.tick &&
			    self->d.tick < self->b.tick && self->a.tick == 5 * run);
	}
}

TEST(an_empty_graph_completes_at_once)
{
	struct weft_task_graph *graph = new_task_graph(WEFT_TASK_GRAPH_DERIVE);

	ASSERT_EQ(0, weft_task_graph_freeze(graph));
	ASSERT_EQ(0, weft_task_graph_execute(graph));
	EXPECT_EQ(0, weft_future_wait(future_of(graph, NULL), 0));
	release_all();
}

TEST_F(host, used_and_unknown_ids_are_refused)
{
	struct weft_future *future;

	EXPECT_ERROR(-EEXIST, "already a task \"a\"",
		     weft_task_graph_add_task(self->graph, TASK("a", .run = run_probe)));
	EXPECT_ERROR(-EINVAL, "needs an id",
		     weft_task_graph_add_task(self->graph, TASK(NULL, .run = run_probe)));
	EXPECT_ERROR(-EINVAL, "either", weft_task_graph_add_task(self->graph, TASK("x")));
	EXPECT_ERROR(
		-EINVAL, "NULL",
		weft_task_graph_add_task(self->graph, TASK("x", .run = run_probe, .nr_reads = 1)));
	EXPECT_ERROR(-ENOENT, "no task \"x\"",
		     weft_task_graph_add_dependency(self->graph, "x", "a"));
	EXPECT_ERROR(-ENOENT, "no task \"x\"",
		     weft_task_graph_add_dependency(self->graph, "a", "x"));
	EXPECT_ERROR(-ENOENT, "no task \"x\"",
		     weft_task_graph_get_future(self->graph, "x", &future));
	EXPECT_ERROR(-EINVAL, "frozen", weft_task_graph_get_future(self->graph, "a", &future));
}

TEST_F(host, a_frozen_graph_cannot_change)
{
	EXPECT_ERROR(-EINVAL, "not frozen", weft_task_graph_execute(self->graph));
	freeze(self->graph, "");
	EXPECT_ERROR(-EPERM, "frozen",
		     weft_task_graph_add_task(self->graph, TASK("x", .run = run_probe)));
	EXPECT_ERROR(-EPERM, "frozen", weft_task_graph_add_dependency(self->graph, "a", "b"));
	EXPECT_ERROR(-EPERM, "frozen", weft_task_graph_freeze(self->graph));
}

TEST_F(host, a_cycle_is_named_at_freeze)
{
	add_edges(self->graph, "ab bc cd db de");
	EXPECT_EQ(-ELOOP, weft_task_graph_freeze(self->graph));
	EXPECT_STREQ("the tasks form a cycle: \"b\" -> \"c\" -> \"d\" -> \"b\"", weft_last_error());
	add_edges(self->graph, "aa");
	EXPECT_ERROR(-ELOOP, ": \"a\" -> \"a\"", weft_task_graph_freeze(self->graph));
}

TEST_F(host, a_running_or_finished_graph_cannot_be_executed)
{
	freeze(self->graph, "");
	execute_up_to(self->graph, &self->a);
	EXPECT_ERROR(-EBUSY, "running", weft_task_graph_execute(self->graph));
	EXPECT_ERROR(-EBUSY, "running", weft_task_graph_reset(self->graph));
	sem_post(&self->a.go);
	EXPECT_EQ(0, status_of(self->graph, NULL));
	EXPECT_ERROR(-EALREADY, "reset it first", weft_task_graph_execute(self->graph));
	EXPECT_EQ(1, (int)self->b.nr_runs);
}

TEST_F(host, a_future_is_waited_for_with_a_timeout_or_polled)
{
	struct weft_future *future = future_of(self->graph, NULL);
	int early, late;

	ASSERT_EQ(0, weft_future_fd(future, &early));
	freeze(self->graph, "");
	for (int run = 0; run < 2; run++) {
		execute_up_to(self->graph, &self->a);
		EXPECT_EQ(0, status_of(self->graph, "b"));
		EXPECT_EQ(-ETIME, weft_future_wait(future, 0));
		EXPECT_ERROR(-ETIME, "not completed", weft_future_wait(future, 2000000));
		EXPECT_EQ(-EINVAL, weft_future_wait(future, -2));
		EXPECT_FALSE(readable(early, 0));
		sem_post(&self->a.go);
		EXPECT_TRUE(readable(early, -1));
		EXPECT_EQ(0, weft_future_wait(future, 0));
		ASSERT_EQ(0, weft_future_fd(future_of(self->graph, "a"), &late));
		EXPECT_TRUE(readable(late, 0));
		ASSERT_EQ(0, weft_task_graph_reset(self->graph));
		EXPECT_FALSE(readable(late, 0));
		close(late);
	}
	close(early);
}

struct diary {
	struct weft_future *future;
	char text[64];
	char message[64];
};

static void note(struct diary *diary, char mark, int status)
{
	size_t length = strlen(diary->text);

	snprintf(diary->message, sizeof(diary->message), "%s", weft_last_error());
	/* This takes the graph's lock, and sees the future as complete. */
	diary->text[length] = weft_future_wait(diary->future, 0) == status ? mark : '?';
	weft_set_error(0, "not the future's");
}

static void note_x(int status, void *diary)
{
	note(diary, status ? 'X' : 'x', status);
}

static void note_y(int status, void *diary)
{
	note(diary, status ? 'Y' : 'y', status);
}

TEST_F(host, callbacks_run_in_order_at_once_if_late_and_after_each_reset)
{
	struct diary diary = { future_of(self->graph, NULL) }, own = { 0 };

	freeze(self->graph, "");
	own.future = future_of(self->graph, "a");
	EXPECT_EQ(-EINVAL, weft_future_add_callback(diary.future, NULL, NULL));
	ASSERT_EQ(0, weft_future_add_callback(diary.future, note_x, &diary));
	ASSERT_EQ(0, weft_future_add_callback(diary.future, note_y, &diary));
	ASSERT_EQ(0, weft_future_add_callback(own.future, note_x, &own));
	EXPECT_STREQ("", diary.text);
	EXPECT_EQ(0, run_graph(self->graph));
	EXPECT_STREQ("xy", diary.text);
	ASSERT_EQ(0, weft_future_add_callback(diary.future, note_y, &diary));
	EXPECT_STREQ("xyy", diary.text);

	self->a.status = -EDOM;
	self->a.message = "no luck";
	EXPECT_EQ(-EDOM, run_graph(self->graph));
	EXPECT_STREQ("xyyXYY", diary.text);
	EXPECT_STREQ("task \"a\": no luck", diary.message);
	EXPECT_STREQ("xX", own.text);
}

struct loop {
	struct weft_task_graph *graph;
	int left, nr_later_calls;
};

static void go_again(int status, void *context)
{
	struct loop *loop = context;

	if (--loop->left)
		MUST(weft_task_graph_reset(loop->graph) || weft_task_graph_execute(loop->graph));
}

static void count_call(int status, void *context)
{
	((struct loop *)context)->nr_later_calls++;
}

TEST_F(host, a_callback_may_run_its_graph_again)
{
	struct loop loop = { self->graph, 100 };

	freeze(self->graph, "ab");
	ASSERT_EQ(0, weft_future_add_callback(future_of(self->graph, NULL), go_again, &loop));
	ASSERT_EQ(0, weft_future_add_callback(future_of(self->graph, NULL), count_call, &loop));
	EXPECT_EQ(0, run_graph(self->graph));
	EXPECT_EQ(100, (int)self->b.nr_runs);
	EXPECT_EQ(100, loop.nr_later_calls);
}

TEST_F(host, a_join_waits_for_all_its_parents)
{
	freeze(self->graph, "ad bd cd");
	self->b.status = -EDOM;
	execute_up_to(self->graph, &self->a);
	EXPECT_EQ(-EDOM, status_of(self->graph, "b"));
	EXPECT_EQ(0, status_of(self->graph, "c"));
	EXPECT_EQ(-ETIME, weft_future_wait(future_of(self->graph, "d"), 2000000));
	sem_post(&self->a.go);
	EXPECT_EQ(-EDOM, status_of(self->graph, NULL));

	self->b.status = 0;
	ASSERT_EQ(0, weft_task_graph_reset(self->graph));
	execute_up_to(self->graph, &self->a);
	EXPECT_EQ(-ETIME, weft_future_wait(future_of(self->graph, "d"), 2000000));
	EXPECT_EQ(0, (int)self->d.nr_runs);
	sem_post(&self->a.go);
	EXPECT_EQ(0, status_of(self->graph, NULL));
	EXPECT_EQ(1, (int)self->d.nr_runs);
}

TEST_F(host, a_failure_skips_only_its_descendants)
{
	freeze(self->graph, "ab bc de");
	self->a.status = -EDOM;
	self->a.message = "no luck";
	execute_up_to(self->graph, &self->d);
	EXPECT_ERROR(-EDOM, "task \"a\": no luck", status_of(self->graph, "c"));
	EXPECT_STREQ("a", weft_future_error(future_of(self->graph, "c"), 0)->task);
	EXPECT_EQ(-ETIME, weft_future_wait(future_of(self->graph, NULL), 0));
	sem_post(&self->d.go);
	EXPECT_EQ(-EDOM, status_of(self->graph, NULL));
	EXPECT_EQ(0, self->b.nr_runs + self->c.nr_runs);
	EXPECT_EQ(0, status_of(self->graph, "e"));
	EXPECT_EQ(1, (int)self->e.nr_runs);
}

TEST_F(host, each_distinct_error_is_listed_once)
{
	struct weft_future *future = future_of(self->graph, NULL);
	const struct weft_task_error *error;
	int nr_same = 0, nr_other = 0, nr_bare = 0;

	freeze(self->graph, "ae be");
	self->a.status = self->b.status = self->c.status = self->d.status = -EDOM;
	self->a.message = self->b.message = "the same";
	self->c.message = "another";
	EXPECT_EQ(-EDOM, run_graph(self->graph));
	for (size_t i = 0; (error = weft_future_error(future, i)); i++) {
		EXPECT_EQ(-EDOM, error->status);
		nr_same += !strcmp(error->message, "the same");
		nr_other += !strcmp(error->message, "another") && !strcmp(error->task, "c");
		nr_bare += !strcmp(error->message, strerror(EDOM));
	}
	EXPECT_TRUE(nr_same == 1 && nr_other == 1 && nr_bare == 1);
	EXPECT_EQ(NULL, weft_future_error(future, 3));
	ASSERT_EQ(0, weft_task_graph_reset(self->graph));
	EXPECT_EQ(NULL, weft_future_error(future, 0));
}

TEST_F(host, a_task_s_status_is_never_taken_for_a_wait_s)
{
	freeze(self->graph, "");
	self->a.status = -ETIME;
	self->b.status = 1;
	EXPECT_GT(0, run_graph(self->graph));
	EXPECT_EQ(-ETIMEDOUT, status_of(self->graph, "a"));
	EXPECT_ERROR(-EINVAL, "returned 1", status_of(self->graph, "b"));
}

struct sleeper {
	struct weft_task_graph *graph;
	sem_t started, woken;
};

static int sleep_until_stopped(void *context)
{
	struct sleeper *sleeper = context;

	sem_post(&sleeper->started);
	sem_wait(&sleeper->woken);
	return weft_task_graph_cancelled(sleeper->graph) ? -ECANCELED : 0;
}

static void wake(void *context)
{
	sem_post(&((struct sleeper *)context)->woken);
}

TEST_F(host, cancelling_skips_waiting_tasks_and_stops_running_ones)
{
	struct sleeper sleeper = { self->graph };

	sem_init(&sleeper.started, 0, 0);
	sem_init(&sleeper.woken, 0, 0);
	ASSERT_EQ(0,
		  weft_task_graph_add_task(self->graph, TASK("s", .run = sleep_until_stopped,
							     .stop = wake, .context = &sleeper)));
	freeze(self->graph, "as sb ac cd ae es");
	EXPECT_EQ(0, weft_task_graph_cancel(self->graph));
	execute_up_to(self->graph, &self->c);
	sem_wait(&sleeper.started);
	EXPECT_EQ(0, weft_task_graph_cancel(self->graph));
	sem_post(&self->c.go);

	EXPECT_ERROR(-ECANCELED, "was cancelled", status_of(self->graph, NULL));
	EXPECT_EQ(NULL, weft_future_error(future_of(self->graph, NULL), 1));
	EXPECT_EQ(0, status_of(self->graph, "a") | status_of(self->graph, "c"));
	EXPECT_EQ(-ECANCELED, status_of(self->graph, "s"));
	EXPECT_EQ(-ECANCELED, status_of(self->graph, "d"));
	EXPECT_EQ(0, self->b.nr_runs + self->d.nr_runs);

	self->c.blocks = false;
	wake(&sleeper);
	EXPECT_EQ(0, run_graph(self->graph));
}

/* The harness's time limit fails the test if the threads stay. */
TEST(a_graph_that_is_released_runs_on_and_then_frees_itself)
{
	static struct probe first, second;
	struct weft_task_graph *graph;
	int threads;

	ASSERT_EQ(0, weft_task_graph_create(NULL, &graph));
	add_probe(graph, "a", &first);
	add_probe(graph, "b", &second);
	freeze(graph, "ab");
	threads = count_threads();
	execute_up_to(graph, &first);
	weft_task_graph_release(graph);
	sem_post(&first.go);
	while (count_threads() >= threads)
		usleep(1000);
	EXPECT_EQ(1, (int)second.nr_runs);
	check_leaks();
}

TEST(one_thread_runs_a_long_chain_and_a_wide_fan)
{
	const struct weft_task_graph_options options = { sizeof(options), .max_threads = 1 };
	struct weft_task_graph *graph;
	struct probe probe = { 0 };
	char id[16], parent[16];
	const int count = 20000;
	int threads;

	ASSERT_EQ(0, weft_task_graph_create(&options, &graph));
	for (int i = 0; i < count; i++) {
		snprintf(id, sizeof(id), "%d", i);
		add_probe(graph, id, &probe);
	}
	for (int i = 0; i < count - 1; i++) {
		snprintf(id, sizeof(id), "%d", i);
		snprintf(parent, sizeof(parent), "%d", i < count / 2 ? i + 1 : count - 1);
		ASSERT_EQ(0, weft_task_graph_add_dependency(graph, id, parent));
	}
	freeze(graph, "");
	threads = count_threads();
	EXPECT_EQ(0, run_graph(graph));
	probe.status = -EDOM;
	EXPECT_EQ(-EDOM, run_graph(graph));
	EXPECT_EQ(count + 1, (int)probe.nr_runs);
	EXPECT_EQ(threads, count_threads());
	weft_task_graph_release(graph);
}

TEST_F(host, a_child_of_a_fork_gets_errors)
{
	int status;

	freeze(self->graph, "");
	if (!fork()) {
		status = weft_task_graph_execute(self->graph) != -ECHILD ||
			 status_of(self->graph, NULL) != -ECHILD;
		release_all();
		_exit(status);
	}
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
	EXPECT_EQ(0, run_graph(self->graph));
}

TEST_HARNESS_MAIN
