# SPDX-License-Identifier: MIT
# The modules that tests/vm/run --debug loads.

DEBUG_KDIR = $$(tests/vm/kernel --debug headers)
DEBUG_CONFIGS := $(wildcard tests/vm/debug/*)

$(O)/guest-debug/weft.ko: Kbuild $(DRIVER_SOURCES) $(DEBUG_CONFIGS)
	$(call say,KBUILD)
	$(call kbuild,$(DEBUG_KDIR),$(@D))
	@touch $@
