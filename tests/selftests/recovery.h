/* SPDX-License-Identifier: MIT */
/* What the tests that stop, kill or impersonate the firmware share. */
#ifndef WEFT_SELFTEST_RECOVERY_H
#define WEFT_SELFTEST_RECOVERY_H

#include <sys/klog.h>
#include <sys/stat.h>

#include "admin.h"
#include "fixture.h"

#define KLOG_READ_CLEAR 4
/* For a client's DATA[COUNT], which no program writes. */
#define KEPT 1234

static inline bool link_is_local(void)
{
	return !strcmp(getenv("WEFT_LINK") ?: "", "local");
}

/* Whether the kernel has logged @text since the last call. */
static inline bool logged(const char *text)
{
	static char log[1 << 18];
	int size = klogctl(KLOG_READ_CLEAR, log, sizeof(log));

	return size > 0 && memmem(log, size, text, strlen(text));
}

/* Checks that a client's buffer, program and queue work, and that the buffer kept its bytes. */
static inline void expect_to_carry_on(struct __test_metadata *_metadata, struct client *client,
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
	EXPECT_EQ(KEPT, data[COUNT]);
}

/* Opens a client from a cgroup called @name, which makes it a tenant of its own. */
static inline void client_open_apart(struct client *client, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/sys/fs/cgroup/%s", name);
	must(mkdir(path, 0755) && errno != EEXIST ? -errno : 0, path);
	snprintf(path, sizeof(path), "/sys/fs/cgroup/%s/cgroup.procs", name);
	write_file(path, "0");
	client_open(client);
	write_file("/sys/fs/cgroup/cgroup.procs", "0");
}

#endif
