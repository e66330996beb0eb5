/* SPDX-License-Identifier: MIT */
/* The fixture of weftd's tests: a weftd with two VMs, the second of which must come to no harm. */
#ifndef WEFT_TEST_WEFTD_FIXTURE_H
#define WEFT_TEST_WEFTD_FIXTURE_H

#include <fcntl.h>
#include <kselftest_harness.h>

#include "engine.h"
#include "guest.h"

#define MEMORY (8u << 20)
#define MOCK "--engine", "hip"

FIXTURE(weftd)
{
	char folder[32], socket[48], other_socket[48], log[48];
	pid_t pid;
	struct guest guest, bystander;
};

typedef FIXTURE_DATA(weftd) rig;

static inline void connect_guests(rig *self)
{
	WAIT_UNTIL(!access(self->socket, F_OK));
	REQUIRE(guest_connect(&self->guest, self->socket));
	REQUIRE(guest_connect(&self->bystander, self->socket));
}

/* The arguments come before --socket. */
#define START(...)                                                                          \
	do {                                                                                \
		self->pid = WEFTD(self->log, "--memory=8M", "--threads=1",                  \
				  "--job-timeout-ms=1000000000", ##__VA_ARGS__, "--socket", \
				  self->socket);                                            \
		connect_guests(self);                                                       \
	} while (0)

static inline int stop_weftd(rig *self, int signal)
{
	pid_t pid = self->pid;

	self->pid = 0;
	kill(pid, signal);
	return exit_status(pid);
}

static inline const char *read_log(const rig *self)
{
	static char text[8192];
	int fd = open(self->log, O_RDONLY);
	ssize_t size = read(fd, text, sizeof(text) - 1);

	close(fd);
	text[size > 0 ? size : 0] = '\0';
	return text;
}

#define LOGGED(text) (strstr(read_log(self), text) != NULL)

FIXTURE_SETUP(weftd)
{
	ASSERT_NE(NULL, mkdtemp(strcpy(self->folder, "/tmp/weftd-test-XXXXXX")));
	snprintf(self->socket, sizeof(self->socket), "%s/socket", self->folder);
	snprintf(self->other_socket, sizeof(self->other_socket), "%s/other", self->folder);
	snprintf(self->log, sizeof(self->log), "%s/log", self->folder);
	setenv("WEFT_ENGINE_DIR", build_path("tests/mock-engine"), 1);
}

/* The second signal spares the wait for any job that a test has left running. */
FIXTURE_TEARDOWN(weftd)
{
	if (self->pid) {
		EXPECT_TRUE(guest_computes(&self->bystander));
		EXPECT_EQ(self->bystander.generation, self->bystander.control->firmware.generation);
		kill(self->pid, SIGINT);
		EXPECT_EQ(0, stop_weftd(self, SIGTERM));
	}
	EXPECT_FALSE(LOGGED("Sanitizer") || LOGGED("runtime error"));
	if (!__test_passed(_metadata))
		fputs(read_log(self), stderr);
	unlink(self->log);
	EXPECT_EQ(0, rmdir(self->folder));
}

#endif
