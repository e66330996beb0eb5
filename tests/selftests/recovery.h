/* SPDX-License-Identifier: MIT */
/* What the tests that stop, kill or impersonate the firmware share. */
#ifndef WEFT_SELFTEST_RECOVERY_H
#define WEFT_SELFTEST_RECOVERY_H

#include "admin.h"
#include "fixture.h"
#include "system.h"

/* For a client's DATA[COUNT], which no program writes. */
#define KEPT 1234

/* Checks that a client's buffer, program and queue work, and that the buffer kept its bytes. */
static inline void expect_to_carry_on(struct __test_metadata *_metadata, struct client *client,
				      uint32_t old_generation)
{
	int32_t *data = client->buffer.data;
	int32_t before = data[1];

	ASSERT_TRUE(EVENTUALLY(device_info(client->fd).state == DRM_WEFT_STATE_READY));
	EXPECT_NE(old_generation, device_info(client->fd).generation);
	EXPECT_EQ(WEFT_FAULT_NONE, run_one(client, client->increment));
	EXPECT_EQ(before + 1, data[1]);
	EXPECT_EQ(KEPT, data[COUNT]);
}

/* Opens a client from a cgroup called @name, which makes it a tenant of its own. */
static inline void client_open_apart(struct client *client, const char *name)
{
	cgroup_create(name);
	client_adopt(client, open_in_cgroup(DEVICE_NODE, name));
}

#endif
