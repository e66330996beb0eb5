# SPDX-License-Identifier: MIT
# The modules that tests/vm/run --debug loads.

DEBUG_KDIR = $$(tests/vm/kernel --debug headers)
DEBUG_CONFIGS := $(wildcard tests/vm/debug/*)

# KCOV tells the ioctl fuzzer which calls reached new code.
$(O)/guest-debug/weft.ko: Kbuild $(DRIVER_SOURCES) $(DEBUG_CONFIGS)
	$(call say,KBUILD)
	$(call kbuild,$(DEBUG_KDIR),$(@D),KCOV_INSTRUMENT=y)
	@touch $@
