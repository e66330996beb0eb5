/* SPDX-License-Identifier: MIT */
/* The fixture of the selftests: a fresh client, alone on the device, that must leave no memory. */
#ifndef WEFT_SELFTEST_FIXTURE_H
#define WEFT_SELFTEST_FIXTURE_H

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include <kselftest_harness.h>

#include "client.h"
#include "gate.h"

/* For tests that make thousands of calls, on a busy host. */
#define LONG_TEST_S 300

#define ARRAY(elements, count) ((struct drm_weft_array)DRM_WEFT_ARRAY(elements, count))

/* Defines a fixture called @name around a struct client. */
#define CLIENT_FIXTURE(name)                                                  \
	FIXTURE(name)                                                         \
	{                                                                     \
		struct client client;                                         \
	};                                                                    \
	FIXTURE_SETUP(name)                                                   \
	{                                                                     \
		client_open(&self->client);                                   \
	}                                                                     \
	FIXTURE_TEARDOWN(name)                                                \
	{                                                                     \
		int fd = device_open();                                       \
                                                                              \
		client_close(&self->client);                                  \
		EXPECT_TRUE(EVENTUALLY(!device_info(fd).shared_memory_used)); \
		close(fd);                                                    \
	}

/* In a test of such a fixture. */
#define CLIENT (&self->client)
#define FD (self->client.fd)
#define QUEUE (self->client.queue)
#define DATA (self->client.buffer.data)

#endif
