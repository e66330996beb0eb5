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
