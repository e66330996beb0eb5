# SPDX-License-Identifier: MIT
# weft.ko, through the kernel's own build system, and the kernel's checks of its source.

DRIVER_SOURCES := $(wildcard driver/*.[ch]) $(wildcard uapi/*.h)
DRIVER_UAPI := uapi/weft_accel.h uapi/weft_link.h

# The running kernel if it has headers and is recent enough, and otherwise the test guest's.
RUNNING_KDIR := /lib/modules/$(shell uname -r)/build
KDIR ?= $(if $(shell grep -sx CONFIG_DRM_ACCEL=y $(RUNNING_KDIR)/.config),$(RUNNING_KDIR))
GUEST_KDIR = $$(tests/vm/kernel headers)

# $(call kbuild,KERNEL,FOLDER,ARGUMENTS). Kbuild writes beside the sources, so it is given a folder
# of links to them. Variables such as O mean something else to it, and are not passed on. Debian's
# Makefile only includes its neighbour's, by a path in /usr/src that is wrong for unpacked packages.
define kbuild
@mkdir -p $(2)/driver $(2)/uapi
@for file in Kbuild $(DRIVER_SOURCES); do ln -sf "$(CURDIR)/$$file" $(2)/$$file; done
+kernel=$(1) && \
	top=$$(sed -n '1s|^include /usr/src/linux-headers-|../linux-headers-|p' "$$kernel/Makefile") && \
	$(MAKE) $(if $(filter 1,$(V)),,-s) -C "$$kernel" -f "$${top:-Makefile}" M=$(abspath $(2)) $(3) \
	$(if $(shell command -v pahole),,CONFIG_DEBUG_INFO_BTF_MODULES=) modules
endef
$(O)/%/weft.ko module lint-driver: MAKEOVERRIDES :=

.PHONY: module lint-driver clean-module

# What tests/vm/run loads. The last prerequisite changes when the cached kernel is fetched anew.
$(O)/guest/weft.ko: Kbuild $(DRIVER_SOURCES) $(wildcard $(WEFT_CACHE)/linux-6.12)
	$(call say,KBUILD)
	$(call kbuild,$(GUEST_KDIR),$(@D))
	@touch $@

ifeq ($(KDIR),)
module: $(O)/guest/weft.ko
	cp $< $(O)/weft.ko
	cp $< weft.ko
else
module:
	$(call say,KBUILD,$(O)/module/weft.ko)
	$(call kbuild,$(KDIR),$(O)/module)
	cp $(O)/module/weft.ko $(O)/weft.ko
	cp $(O)/module/weft.ko weft.ko
endif

clean: clean-module
clean-module:
	rm -f weft.ko

CHECKPATCH = perl "$$(tests/vm/kernel checkpatch)" --no-tree --strict --terse --show-types --file

# User space has no BIT(), and checkpatch mistakes an argument of sizeof for a second use.
lint-driver:
	$(call say,LINT,sparse W=1 checkpatch)
	$(call kbuild,$(GUEST_KDIR),$(O)/lint-driver,W=1 C=1 CF=-Wsparse-error \
		KCFLAGS=-Werror KDOC_WERROR=1)
	$(CHECKPATCH) $(filter driver/%,$(DRIVER_SOURCES))
	$(CHECKPATCH) --ignore BIT_MACRO,MACRO_ARG_REUSE $(DRIVER_UAPI)
	clang-format --dry-run --Werror $(filter driver/%,$(DRIVER_SOURCES)) $(DRIVER_UAPI)
