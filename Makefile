# SPDX-License-Identifier: MIT
# Settings and rules that all parts share. Each part's own rules are in its build.mk.

O ?= build
PREFIX ?= /usr/local
WEFT_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weft
export WEFT_CACHE

VERSION := $(shell sed -n 's/^.define WEFT_VERSION "\(.*\)"/\1/p' libuser/include/weft/base.h)
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

CFLAGS ?= -O2 -g
# SANITIZE=address,undefined with another O gives an instrumented tree; WERROR=1 is for CI.
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-unused-parameter -Wno-missing-field-initializers $(if $(WERROR),-Werror)
# A part adds its include paths to PART_FLAGS for its own objects, which keeps includes one-way.
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -pthread -fPIC -fno-semantic-interposition -Iuapi \
	$(WARNINGS) $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(PART_FLAGS)
ALL_LDFLAGS = -pthread $(SANITIZE_FLAGS) $(LDFLAGS)

objects = $(patsubst %.c,$(O)/obj/%.o,$(wildcard $(1)))

.PHONY: all clean install
.DELETE_ON_ERROR:
.SECONDARY:
all:

$(O)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

clean:
	rm -rf $(O)

# In this order, since each uses the objects and libraries that the earlier ones name.
include $(wildcard firmware/cpu/build.mk firmware/build.mk libuser/onnx/build.mk libuser/build.mk \
	libuser/cli/build.mk driver/build.mk tests/unit/build.mk tests/selftests/build.mk \
	tests/build.mk .ci/lint.mk)
-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)
