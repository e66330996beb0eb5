# SPDX-License-Identifier: MIT
# Settings and rules that all parts share. Each part's own rules are in its build.mk.

O ?= build
WEFT_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weft
export WEFT_CACHE

VERSION := $(shell sed -n 's/^.define WEFT_VERSION "\(.*\)"/\1/p' libuser/include/weft/base.h)
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))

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

# A recipe starts with $(call say,VERB). V=1 prints whole commands instead.
ifeq ($(V),1)
say =
else
say = @printf '  %-7s %s\n' $(1) '$(or $(2),$@)'
.SILENT:
endif

# Goals that install what they need do so first and then start make again, so that it sees the new
# tools. The second make uses every core, unless the caller gave -j.
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
PYTHON = $(WEFT_CACHE)/venv/bin/python

.PHONY: all build-deps clean demo
.DELETE_ON_ERROR:
.SECONDARY:
all: build-deps

build-deps:
	.ci/check-build-deps $(CC)

$(O)/obj/%.o: %.c | build-deps
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

demo:
	.ci/setup demo
	$(MAKE) $(AGAIN) $(O)/weft
	$(PYTHON) libuser/examples/similarity.py --weft $(O)/weft

clean:
	rm -rf $(O)

# In this order, since each uses the objects and libraries that the earlier ones name.
include $(wildcard firmware/cpu/build.mk firmware/build.mk firmware/hip/build.mk \
	libuser/onnx/build.mk libuser/build.mk libuser/cli/build.mk libuser/ort/build.mk \
	libuser/python/build.mk libuser/install.mk driver/build.mk tests/unit/build.mk \
	tests/hip/build.mk tests/bench/build.mk tests/selftests/build.mk tests/fuzz/build.mk \
	tests/build.mk tests/packages/build.mk .ci/lint.mk)
-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)
