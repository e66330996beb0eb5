# SPDX-License-Identifier: MIT
# The driver's kselftests: each NAME_test.c is one program, which tests/selftests/run runs in a guest.

SELFTESTS := $(patsubst tests/selftests/%.c,$(O)/selftests/%,$(wildcard tests/selftests/*_test.c))
SELFTEST_SUPPORT := $(call objects,$(addprefix tests/selftests/,admin.c client.c gate.c) \
	tests/unit/support/encode.c)

$(KSELFTEST)/kselftest_harness.h:
	tests/vm/kernel harness >/dev/null
$(call objects,tests/selftests/*_test.c tests/unit/*.c tests/unit/support/*.c): \
	| $(KSELFTEST)/kselftest_harness.h

# The harness defines a fixture's functions without declaring them.
$(O)/obj/tests/selftests/%.o: PART_FLAGS += -Wno-missing-prototypes -Itests/unit -Ilibuser/include \
	-isystem $(KSELFTEST) $(patsubst -I%,-isystem %,$(shell pkg-config --cflags libdrm))

.PHONY: selftests
selftests: $(SELFTESTS)

$(O)/selftests/%_test: $(O)/obj/tests/selftests/%_test.o $(SELFTEST_SUPPORT)
	$(call say,LD)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(TEST_LIBS)

$(O)/selftests/library_test: $(O)/libweft.so
$(O)/selftests/library_test: private TEST_LIBS := -L$(O) -lweft -Wl,-rpath,'$$ORIGIN/..'
