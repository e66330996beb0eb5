# SPDX-License-Identifier: MIT
# The weft command.

CLI_OBJS := $(call objects,libuser/cli/*.c)
CLI_LIBS = $(shell pkg-config --libs jansson) -lcsv -lm

$(CLI_OBJS): PART_FLAGS += $(shell pkg-config --cflags jansson)

all: $(O)/weft

$(O)/weft: $(CLI_OBJS) $(O)/libweft.so
	$(call say,LD)
	$(CC) $(ALL_LDFLAGS) -o $@ $(CLI_OBJS) $(LINK_LIBWEFT) $(CLI_LIBS)
