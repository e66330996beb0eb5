# SPDX-License-Identifier: MIT
# The driver's kselftests: each NAME_test.c is one program, which tests/selftests/run runs in a guest.

SELFTESTS := $(patsubst tests/selftests/%.c,$(O)/selftests/%,$(wildcard tests/selftests/*_test.c))
SELFTEST_SUPPORT := $(call objects,tests/unit/support/encode.c $(filter-out %_test.c \
	tests/selftests/soak% tests/selftests/fuzz%,$(wildcard tests/selftests/*.c)))
KSELFTEST_INSTALL := $(O)/kselftest

$(KSELFTEST)/kselftest_harness.h:
	tests/vm/kernel harness >/dev/null
$(call objects,tests/selftests/*.c tests/unit/*.c tests/unit/support/*.c): \
	| $(KSELFTEST)/kselftest_harness.h

# The harness defines a fixture's functions without declaring them.
$(O)/obj/tests/selftests/%.o: PART_FLAGS += -Wno-missing-prototypes -Itests/unit -Ilibuser/include \
	-isystem $(KSELFTEST) $(patsubst -I%,-isystem %,$(shell pkg-config --cflags libdrm))

.PHONY: selftests selftests-install
selftests: $(SELFTESTS)

# The tree that the kernel's own `make kselftest-install` would make, with one collection in it.
selftests-install: selftests
	$(call say,INSTALL,$(KSELFTEST_INSTALL))
	$(MAKE) -s -C tests/selftests O=$(O) BUILT=1 install \
		INSTALL_PATH=$(abspath $(KSELFTEST_INSTALL))/drivers/accel/weft
	$(MAKE) -s --no-print-directory -C tests/selftests COLLECTION=drivers/accel/weft emit_tests \
		>$(KSELFTEST_INSTALL)/kselftest-list.txt
	rsync -a $(KSELFTEST)/kselftest $(KSELFTEST)/run_kselftest.sh $(KSELFTEST_INSTALL)

$(O)/selftests/%_test: $(O)/obj/tests/selftests/%_test.o $(SELFTEST_SUPPORT)
	$(call say,LD)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(TEST_LIBS)

$(O)/selftests/library_test: $(O)/libweft.so
$(O)/selftests/library_test: private TEST_LIBS := -L$(O) -lweft -Wl,-rpath,'$$ORIGIN:$$ORIGIN/..'

$(O)/selftests/local_daemon_test: $(MOCK_GUEST)

# Programs for the guest that are no part of the collection.
GUEST_TOOLS := $(O)/selftests/soak $(O)/selftests/fuzz
selftests: $(GUEST_TOOLS)
$(O)/selftests/soak: $(call objects,tests/selftests/soak*.c)
$(O)/selftests/fuzz: $(call objects,tests/selftests/fuzz*.c)
$(GUEST_TOOLS): $(SELFTEST_SUPPORT)
	$(call say,LD)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^

$(O)/selftests/top_test: $(O)/selftests/weft
$(O)/selftests/top_test: private TEST_LIBS = $(CLI_LIBS)
$(O)/selftests/weft: $(O)/weft
	@mkdir -p $(@D)
	ln -sf ../weft $@

# It runs the weft command that lies beside $WEFTD.
$(O)/selftests/tenant_test: | $(O)/weft
