// SPDX-License-Identifier: MIT
/* What weftd says when a mock of the driver's control node turns it away. */
#include <errno.h>
#include <kselftest_harness.h>

#include "daemon/supervisor.h"

static int open_error, attach_error;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __wrap_open(const char *path, int flags)
{
	errno = open_error;
	return open_error ? -1 : memfd_create("control", 0);
}

int __wrap_ioctl(int fd, unsigned long request, struct weft_control_attach *attach)
{
	attach->version = WEFT_LINK_VERSION + 1;
	errno = attach_error;
	return -1;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char *complaint(void)
{
	static char text[256];
	struct weftd_peer peer;
	int log = memfd_create("log", 0), saved = dup(STDERR_FILENO), err;

	dup2(log, STDERR_FILENO);
	err = weftd_local_open(&peer, 2ull * WEFT_LINK_HEAP_OFFSET);
	dup2(saved, STDERR_FILENO);
	return err && pread(log, text, sizeof(text) - 1, 0) > 0 ? text : "";
}

TEST(another_version_is_refused_with_both_named)
{
	char driver[64], ours[32];

	attach_error = EPROTO;
	snprintf(driver, sizeof(driver), "the driver speaks link version %u, and weftd ",
		 WEFT_LINK_VERSION + 1);
	snprintf(ours, sizeof(ours), " speaks %u\n", WEFT_LINK_VERSION);
	EXPECT_NE(NULL, strstr(complaint(), driver));
	EXPECT_NE(NULL, strstr(complaint(), ours));
}

TEST(a_missing_module_is_named)
{
	open_error = ENOENT;
	EXPECT_NE(NULL, strstr(complaint(), "is weft.ko loaded?"));
}

TEST(a_missing_capability_is_named)
{
	attach_error = EPERM;
	EXPECT_NE(NULL, strstr(complaint(), "CAP_SYS_ADMIN"));
}

TEST_HARNESS_MAIN
