# SPDX-License-Identifier: MIT
# The modules that tests/vm/run --debug loads.

DEBUG_KDIR = $$(tests/vm/kernel --debug headers)
DEBUG_CONFIGS := $(wildcard tests/vm/debug/*)

$(O)/guest-debug/weft.ko: Kbuild $(DRIVER_SOURCES) $(DEBUG_CONFIGS)
	$(call say,KBUILD)
	$(call kbuild,$(DEBUG_KDIR),$(@D))
	@touch $@

$(O)/guest-debug/faulty/faulty.ko: MAKEOVERRIDES :=
$(O)/guest-debug/faulty/faulty.ko: tests/vm/faulty.c $(DEBUG_CONFIGS)
	$(call say,KBUILD)
	@mkdir -p $(@D)
	ln -sf $(CURDIR)/$< $(@D)
	echo 'obj-m := faulty.o' >$(@D)/Kbuild
	$(MAKE) -s -C $(DEBUG_KDIR) M=$(abspath $(@D)) modules
	@touch $@
