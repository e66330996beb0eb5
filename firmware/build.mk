# SPDX-License-Identifier: MIT
# The firmware: its objects, which libweft also embeds, and weftd.

FIRMWARE_OBJS := $(call objects,firmware/core/*.c) $(CPU_OBJS)

$(O)/obj/firmware/%.o: PART_FLAGS += -Ifirmware -Ifirmware/include
