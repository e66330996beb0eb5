// SPDX-License-Identifier: MIT
/* weft top, as it reports on the process of the test. */
#include <limits.h>
#include <pty.h>
#include <sys/prctl.h>

#include <jansson.h>

#include "fixture.h"

#define ODD_NAME "a\033[2J\n\"\xff"

CLIENT_FIXTURE(top)

/* Starts `weft top` with its output on @fd. The command is installed beside this program. */
static pid_t start_top(int fd, const char *option)
{
	char path[PATH_MAX] = "";
	pid_t child = fork();

	if (child)
		return child;
	if (readlink("/proc/self/exe", path, sizeof(path) - 1) > 0 &&
	    dup2(fd, STDOUT_FILENO) >= 0) {
		memcpy(strrchr(path, '/'), "/weft", sizeof("/weft"));
		execl(path, "weft", "top", option, NULL);
	}
	_exit(127);
}

/* Returns all that it printed, or nothing if it failed. */
static const char *run_top(const char *option)
{
	static char text[8192];
	int fd = memfd_create("top", MFD_CLOEXEC), status;

	memset(text, 0, sizeof(text));
	if (waitpid(start_top(fd, option), &status, 0) < 0 || status ||
	    pread(fd, text, sizeof(text) - 1, 0) < 0)
		text[0] = '\0';
	close(fd);
	return text;
}

static json_int_t member(json_t *row, const char *key)
{
	return json_integer_value(json_object_get(row, key));
}

TEST_F_TIMEOUT(top, adds_up_a_process_and_counts_each_file_once, LONG_TEST_S)
{
	struct drm_weft_wait good =
		wait_status(FD, QUEUE, submit_one(CLIENT, QUEUE, CLIENT->increment), 0);
	struct drm_weft_wait bad =
		wait_status(FD, QUEUE, submit_one(CLIENT, QUEUE, CLIENT->bad_index), 0);
	int other = device_open(), copy = dup(FD);
	json_t *report, *rows, *row;

	buffer_create(other, 3 << 20);
	prctl(PR_SET_NAME, "two\nlines");
	report = json_loads(run_top("--json"), 0, NULL);
	rows = json_object_get(report, "processes");
	row = json_array_get(rows, 0);

	/* weft itself inherits the copy, and has the higher process id. */
	ASSERT_EQ(1, json_array_size(rows));
	EXPECT_EQ(getpid(), member(row, "pid"));
	EXPECT_STREQ("two\nlines", json_string_value(json_object_get(row, "name")));
	EXPECT_STREQ("accel0", json_string_value(json_object_get(row, "device")));
	EXPECT_EQ(tenant_info(FD).cgroup, member(row, "tenant"));
	EXPECT_EQ((3 << 20) + getpagesize(), member(row, "shared_memory_bytes"));
	EXPECT_EQ(good.busy_ns + bad.busy_ns, member(row, "engine_ns"));
	EXPECT_EQ(2, member(row, "jobs_done"));
	EXPECT_EQ(1, member(row, "jobs_failed"));
	EXPECT_EQ(0, member(row, "jobs_queued"));
	EXPECT_TRUE(json_real_value(json_object_get(row, "busy_percent")) == 0);
	json_decref(report);
	close(other);
	close(copy);
}

TEST_F_TIMEOUT(top, sees_the_work_of_the_last_second, LONG_TEST_S)
{
	int fd = memfd_create("top", MFD_CLOEXEC);
	pid_t child = start_top(fd, "--json");
	json_t *report, *row;

	while (!waitpid(child, NULL, WNOHANG)) {
		run_one(CLIENT, CLIENT->increment);
		usleep(20000);
	}
	lseek(fd, 0, SEEK_SET);
	report = json_loadfd(fd, 0, NULL);
	row = json_array_get(json_object_get(report, "processes"), 0);
	EXPECT_TRUE(json_real_value(json_object_get(row, "busy_percent")) > 0);
	json_decref(report);
	close(fd);
}

TEST_F_TIMEOUT(top, keeps_a_name_as_text, LONG_TEST_S)
{
	const char *text;

	prctl(PR_SET_NAME, ODD_NAME);
	text = run_top(NULL);
	EXPECT_NE(NULL, strstr(text, " a\\x1b[2J\\x0a\"\\xff\n"));
	EXPECT_EQ(NULL, strchr(text, '\033'));
	EXPECT_NE(NULL, strstr(run_top("--json"), "\"a\\\\x1b[2J\\\\x0a\\\"\\\\xff\""));
}

TEST_F_TIMEOUT(top, redraws_on_a_terminal, LONG_TEST_S)
{
	int terminal, line, frames = 0;
	char *text = NULL;
	size_t size = 0;
	FILE *screen;
	pid_t child;

	ASSERT_EQ(0, openpty(&terminal, &line, NULL, NULL, NULL));
	child = start_top(line, NULL);
	close(line);
	screen = fdopen(terminal, "r");
	while (frames < 2 && getline(&text, &size, screen) > 0)
		frames += strstr(text, "\033[H") && strstr(text, "PID");
	EXPECT_EQ(2, frames);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	fclose(screen);
	free(text);
}

TEST_HARNESS_MAIN
