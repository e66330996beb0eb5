# SPDX-License-Identifier: MIT
# The selftests as a kselftest collection, with lib.mk's goals: all, install, emit_tests, run_tests.

ROOT := $(abspath ../..)
O ?= build
PROGRAMS := $(if $(filter /%,$(O)),,$(ROOT)/)$(O)

TEST_CUSTOM_PROGS := $(patsubst %.c,$(PROGRAMS)/selftests/%,$(wildcard *_test.c))
TEST_FILES := $(PROGRAMS)/libweft.so.* $(PROGRAMS)/weft

include $(shell $(ROOT)/tests/vm/kernel harness)/lib.mk

# The project's own rules compile them. BUILT=1 says that those have just run.
all:
	$(if $(BUILT),,$(MAKE) -C $(ROOT) O=$(O) selftests)
