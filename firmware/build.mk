# SPDX-License-Identifier: MIT
# The firmware: its objects, which libweft also embeds, and weftd.

FIRMWARE_OBJS := $(call objects,firmware/core/*.c) $(CPU_OBJS)

$(O)/obj/firmware/%.o: PART_FLAGS += -Ifirmware -Ifirmware/include
$(O)/obj/firmware/daemon/%.o: PART_FLAGS += -DWEFTD_RELEASE='"$(VERSION)"'
$(O)/obj/firmware/core/engines.o: PART_FLAGS += -DWEFT_RELEASE='"$(VERSION)"'

all: $(O)/weftd

WEFTD_OBJS := $(call objects,firmware/daemon/*.c) $(FIRMWARE_OBJS)
WEFTD_LIBS = $(shell pkg-config --libs libseccomp) -lm

$(O)/weftd: $(WEFTD_OBJS)
	$(call say,LD)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(WEFTD_LIBS)

# One test fails each allocation in turn, and the other finds the engine's scratch.
$(O)/tests/embedded_test: TEST_LIBS += -Wl,--wrap=malloc,--wrap=calloc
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
