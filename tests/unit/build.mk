# SPDX-License-Identifier: MIT
# Unit tests: each NAME_test.c is one program on kselftest's harness; support/ is linked into all.

KSELFTEST := $(WEFT_CACHE)/kselftest
UNIT_TESTS := $(patsubst tests/unit/%.c,$(O)/tests/%,$(wildcard tests/unit/*_test.c))
# The names of those that `make test` also runs under ThreadSanitizer.
TSAN_TESTS := cpu_engine device embedded model
TSAN_TESTS += fence task task_device channel
TSAN_TESTS += event capture operation pool observe modes
# Those that take WEFT_DEVICE, which it also runs in a guest on each link.
CONFORMANCE_TESTS := device fence sharing task_device channel channel_remote \
	event pool capture operation custom observe modes memory cache staging
UNIT_SUPPORT := $(call objects,tests/unit/support/*.c)

$(O)/obj/tests/unit/%.o: PART_FLAGS += -I. -Ilibuser -Ilibuser/include -Ifirmware \
	-Ifirmware/include -Itests/unit -isystem $(KSELFTEST)
# The harness defines a fixture's functions with no prototypes.
$(O)/obj/tests/unit/%_test.o: PART_FLAGS += -Wno-missing-prototypes

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)

$(O)/tests/support.a: $(UNIT_SUPPORT)
	$(call say,AR)
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcsT $@ $^

$(O)/tests/%_test: $(O)/obj/tests/unit/%_test.o $(O)/tests/support.a $(O)/libweft-internal.a
	$(call say,LD)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIB_LIBS) $(TEST_LIBS)

# For programs that include allocations.h.
WRAP_ALLOCATIONS := $(patsubst %,-Xlinker --wrap=%,malloc calloc realloc reallocarray \
	aligned_alloc posix_memalign strdup mmap)
$(patsubst %,$(O)/tests/%_test,allocation embedded task_memory): TEST_LIBS += $(WRAP_ALLOCATIONS)
# It plays the driver.
$(O)/tests/accel_test: TEST_LIBS += -Wl,--wrap=open,--wrap=drmIoctl
$(O)/obj/tests/unit/accel_test.o: PART_FLAGS += \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags libdrm))

# It finds the engine's scratch.
$(O)/tests/scratch_test: TEST_LIBS += -Wl,--wrap=aligned_alloc

# These start weftd, on the CPU engine or on a mock that it takes for the GPU's plug-in.
WEFTD_TESTS := $(addprefix $(O)/tests/,weftd_test weftd_recovery_test weftd_sharing_test sandbox_test)
MOCK_GUEST := $(call objects,tests/unit/weftd/guest.c tests/unit/weftd/process.c)
MOCK_ENGINE := $(O)/tests/mock-engine/libweft-hip-amd.so.$(VERSION)

$(WEFTD_TESTS): $(MOCK_GUEST) | $(O)/weftd $(MOCK_ENGINE)
# The mock comes after the archives on the linker's line, and needs them too.
$(WEFTD_TESTS): private TEST_LIBS += $(O)/tests/support.a
$(O)/tests/sandbox_test: $(O)/obj/firmware/daemon/sandbox.o
$(O)/tests/sandbox_test: private TEST_LIBS += $(WEFTD_LIBS)

$(MOCK_ENGINE): $(call objects,tests/unit/weftd/engine.c)
	$(call say,LD)
	@mkdir -p $(@D)
	$(CC) -shared $(ALL_LDFLAGS) -o $@ $^

# It plays the driver's control node.
$(O)/tests/weftd_local_test: $(O)/obj/firmware/daemon/local.o
$(O)/tests/weftd_local_test: private TEST_LIBS += -Wl,--wrap=open,--wrap=ioctl

# It needs only the engine and the validator, so it can be cross-compiled with no other library.
$(O)/tests/kernel_test: $(O)/obj/tests/unit/kernel_test.o $(O)/tests/support.a $(FIRMWARE_OBJS)
	$(call say,LD)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ -lm

.PHONY: test-neon
test-neon:
	.ci/setup neon
	$(MAKE) $(AGAIN) O=$(O)/neon CC=aarch64-linux-gnu-gcc -o build-deps $(O)/neon/tests/kernel_test
	qemu-aarch64 -L /usr/aarch64-linux-gnu $(O)/neon/tests/kernel_test
