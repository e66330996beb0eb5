// SPDX-License-Identifier: MIT
/* The query ioctl, and how the device introduces itself. */
#include "fixture.h"
#include "system.h"
#include "weft_link.h"

CLIENT_FIXTURE(query)

TEST_F(query, names_the_driver)
{
	char name[16] = "";
	struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };

	ASSERT_EQ(0, call(FD, DRM_IOCTL_VERSION, &version));
	EXPECT_STREQ(DRM_WEFT_NAME, name);
	EXPECT_EQ(DRM_WEFT_VERSION_MAJOR, version.version_major);
	EXPECT_EQ(DRM_WEFT_VERSION_MINOR, version.version_minor);
}

TEST_F(query, describes_the_device)
{
	struct drm_weft_device_info info = device_info(FD);

	EXPECT_STREQ(getenv("WEFT_LINK"), info.link == DRM_WEFT_LINK_PCI ? "pci" : "local");
	EXPECT_EQ(is_local(FD) ? DRM_WEFT_FEATURE_USERPTR | DRM_WEFT_FEATURE_IMPORT : 0,
		  info.features);
	EXPECT_EQ(DRM_WEFT_STATE_READY, info.state);
	EXPECT_EQ(WEFT_LINK_VERSION, info.link_version);
	EXPECT_NE(0, info.generation);
	EXPECT_GE(info.shared_memory, device_limits(FD).memory);
	EXPECT_EQ(4 * getpagesize(), info.shared_memory_used); /* a buffer and three programs */
	EXPECT_EQ(10000, info.job_timeout_ms);
	EXPECT_STRNE("", info.firmware_version);
}

TEST_F(query, describes_the_engine)
{
	struct weft_engine_desc engine = {};

	ASSERT_EQ(0, CALL(FD, QUERY, query, DRM_WEFT_QUERY_ENGINE, .pointer = (uintptr_t)&engine,
			  .size = sizeof(engine)));
	EXPECT_STREQ("cpu", engine.name);
	EXPECT_EQ(WEFT_CMD_VERSION, engine.cmd_version);
	EXPECT_EQ(1, engine.nr_units);
	EXPECT_TRUE(engine.types[WEFT_KERNEL_MATMUL] & 1u << WEFT_CMD_F32);
}

TEST_F(query, adds_up_a_contexts_engine_time)
{
	struct drm_weft_context_info info = {};
	uint64_t busy_ns = 0;

	for (int i = 0; i < 3; i++)
		busy_ns += wait_status(FD, QUEUE, submit_one(CLIENT, QUEUE, CLIENT->increment), 0)
				   .busy_ns;
	ASSERT_EQ(0, CALL(FD, QUERY, query, DRM_WEFT_QUERY_CONTEXT, CLIENT->context,
			  (uintptr_t)&info, sizeof(info)));
	EXPECT_EQ(0, info.flags);
	EXPECT_GT(busy_ns, 0);
	EXPECT_EQ(busy_ns, info.busy_ns);
}

TEST_F(query, describes_a_buffer)
{
	struct drm_weft_buffer_info info = buffer_info(FD, buffer_create(FD, getpagesize() + 1));

	EXPECT_EQ(2 * getpagesize(), info.size);
	EXPECT_EQ(DRM_WEFT_DOMAIN_SHARED, info.domain);
	EXPECT_EQ(0, info.flags);
}

TEST_F(query, fdinfo_counts_the_files_own_time_and_jobs)
{
	uint64_t good = submit_one(CLIENT, QUEUE, CLIENT->increment);
	uint64_t bad = submit_one(CLIENT, QUEUE, CLIENT->bad_index);
	uint64_t busy_ns = wait_status(FD, QUEUE, good, 0).busy_ns;
	int other = device_open();

	busy_ns += wait_status(FD, QUEUE, bad, 0).busy_ns;
	submit_one(CLIENT, QUEUE, CLIENT->endless);
	EXPECT_NE(NULL, strstr(read_text("/proc/self/fdinfo/%d", FD), "drm-driver:\tweft\n"));
	EXPECT_NE(fdinfo_value(other, "drm-client-id:"), fdinfo_value(FD, "drm-client-id:"));
	EXPECT_EQ(busy_ns, fdinfo_value(FD, "drm-engine-compute:"));
	EXPECT_EQ(0, fdinfo_value(other, "drm-engine-compute:"));
	EXPECT_EQ(1, fdinfo_value(FD, "weft-jobs-queued:"));
	EXPECT_EQ(2, fdinfo_value(FD, "weft-jobs-done:"));
	EXPECT_EQ(1, fdinfo_value(FD, "weft-jobs-failed:"));
	close(other);
}

#define SHARED(key) (is_local(FD) ? key "-memory:" : key "-bar:")

TEST_F(query, fdinfo_counts_memory)
{
	const int64_t page = getpagesize();

	close(buffer_export(FD, buffer_create(FD, 1 << 20), 0));
	EXPECT_EQ(page + (1 << 20), fdinfo_value(FD, SHARED("drm-total")));
	EXPECT_EQ(page + (1 << 20), fdinfo_value(FD, SHARED("drm-resident")));
	EXPECT_EQ(1 << 20, fdinfo_value(FD, SHARED("drm-shared")));
	EXPECT_EQ(-1, fdinfo_value(FD, is_local(FD) ? "drm-total-bar:" : "drm-total-memory:"));
	EXPECT_EQ(-1, fdinfo_value(FD, "drm-total-vram:"));

	EXPECT_EQ(WEFT_FAULT_NONE, run_one(CLIENT, CLIENT->increment));
	EXPECT_EQ(0, fdinfo_value(FD, SHARED("drm-active")));
	submit_one(CLIENT, QUEUE, CLIENT->endless);
	EXPECT_EQ(page, fdinfo_value(FD, SHARED("drm-active")));
}

TEST_F(query, writes_no_more_than_either_side_knows)
{
	const uint32_t sizes[] = { 0, 4, sizeof(struct drm_weft_limits), 64 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		uint32_t words[16];
		struct drm_weft_query args = { DRM_WEFT_QUERY_LIMITS, 0, (uintptr_t)words,
					       sizes[i] };

		memset(words, 0xff, sizeof(words));
		ASSERT_EQ(0, call(FD, DRM_IOCTL_WEFT_QUERY, &args));
		EXPECT_EQ(sizeof(struct drm_weft_limits), args.size);
		for (size_t j = 0; j < ARRAY_SIZE(words); j++)
			EXPECT_EQ(j * 4 < sizes[i] && j * 4 < args.size, words[j] != UINT32_MAX);
	}
}

TEST_F(query, refuses_bad_arguments)
{
	EXPECT_EQ(-EINVAL, CALL(FD, QUERY, query, .type = DRM_WEFT_QUERY_BUFFER + 1));
	EXPECT_EQ(-EINVAL, CALL(FD, QUERY, query, .pad = 1));
	EXPECT_EQ(-EINVAL, CALL(FD, QUERY, query, .type = DRM_WEFT_QUERY_DEVICE, .id = 1));
	EXPECT_EQ(-ENOENT, CALL(FD, QUERY, query, DRM_WEFT_QUERY_CONTEXT, .id = UNKNOWN_ID));
	EXPECT_EQ(-ENOENT, CALL(FD, QUERY, query, DRM_WEFT_QUERY_BUFFER, .id = UNKNOWN_ID));
	EXPECT_EQ(-EINVAL, CALL(FD, QUERY, query, DRM_WEFT_QUERY_TENANT, .id = 1));
	EXPECT_EQ(-EFAULT, CALL(FD, QUERY, query, .pointer = 0, .size = 8));
}

TEST_F(query, takes_a_newer_struct_only_if_its_new_fields_are_zero)
{
	struct {
		struct drm_weft_context_create create;
		uint64_t newer;
	} args = { .newer = 1ull << 63 };
	const unsigned long request = DRM_IOWR(_IOC_NR(DRM_IOCTL_WEFT_CONTEXT_CREATE), args);

	EXPECT_EQ(-E2BIG, call(FD, request, &args));
	EXPECT_EQ(0, args.create.id);
	EXPECT_EQ(-EFAULT, call(FD, request, NULL));
	args.newer = 0;
	ASSERT_EQ(0, call(FD, request, &args));
	EXPECT_EQ(0, CALL(FD, CONTEXT_DESTROY, destroy, args.create.id));
}

TEST_F(query, refuses_an_unknown_ioctl)
{
	EXPECT_EQ(-ENOTTY, call(FD, DRM_IO(DRM_COMMAND_BASE + DRM_WEFT_TENANT_SET + 1), NULL));
	EXPECT_EQ(-ENOTTY, call(FD, DRM_IO(DRM_COMMAND_END - 1), NULL));
}

/* The core would take GET_MAGIC, for one, and follow a pointer that only a display's file has. */
TEST_F(query, refuses_the_core_ioctls_that_a_render_node_lacks)
{
	const unsigned int syncobj_eventfd = 0xcf;
	const unsigned int served[][2] = {
		{ _IOC_NR(DRM_IOCTL_VERSION), _IOC_NR(DRM_IOCTL_VERSION) },
		{ _IOC_NR(DRM_IOCTL_GEM_CLOSE), _IOC_NR(DRM_IOCTL_GEM_CLOSE) },
		{ _IOC_NR(DRM_IOCTL_GET_CAP), _IOC_NR(DRM_IOCTL_GET_CAP) },
		{ _IOC_NR(DRM_IOCTL_PRIME_HANDLE_TO_FD), _IOC_NR(DRM_IOCTL_PRIME_FD_TO_HANDLE) },
		{ DRM_COMMAND_BASE, DRM_COMMAND_END - 1 },
		{ _IOC_NR(DRM_IOCTL_SYNCOBJ_CREATE), _IOC_NR(DRM_IOCTL_SYNCOBJ_SIGNAL) },
		{ _IOC_NR(DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT),
		  _IOC_NR(DRM_IOCTL_SYNCOBJ_TIMELINE_SIGNAL) },
		{ syncobj_eventfd, syncobj_eventfd },
	};
	struct drm_get_cap cap = { DRM_CAP_SYNCOBJ_TIMELINE };

	EXPECT_EQ(-EOPNOTSUPP, call(FD, DRM_IOCTL_GET_MAGIC, &(struct drm_auth){}));
	for (unsigned int number = 0, next = 0; number <= _IOC_NRMASK; number++) {
		if (next < ARRAY_SIZE(served) && number == served[next][0]) {
			number = served[next++][1];
			continue;
		}
		EXPECT_EQ(-EOPNOTSUPP, call(FD, DRM_IO(number), NULL))
		TH_LOG("number %#x", number);
	}
	EXPECT_EQ(-ENOTTY, call(FD, _IO('T', _IOC_NR(DRM_IOCTL_GEM_FLINK)), NULL));
	ASSERT_EQ(0, call(FD, DRM_IOCTL_GET_CAP, &cap));
	EXPECT_EQ(1, cap.value);
}

/* The other programs rely on this to show that a client needs no privilege. */
TEST(runs_unprivileged)
{
	EXPECT_NE(0, geteuid());
}

TEST_HARNESS_MAIN
