# SPDX-License-Identifier: MIT
# make bench-gpu, whose program also goes into the pack. BENCH picks the rows that have it in their names.

$(O)/obj/tests/bench/%.o: PART_FLAGS += -Ilibuser/include -Itests/unit

$(O)/bench-gpu: $(call objects,tests/bench/gpu/*.c tests/unit/support/encode.c) \
		$(O)/libweft-internal.a
	$(call say,LD)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIB_LIBS) -ldl

gpu-pack: $(O)/bench-gpu

.PHONY: bench-gpu
bench-gpu:
	.ci/setup gpu
	$(MAKE) $(AGAIN) gpu-pack
	$(GPU_PACK)/run bench-gpu $(BENCH)

# The programs that firmware.py runs.
$(O)/obj/tests/bench/guest.o: PART_FLAGS += -Itests/selftests \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags libdrm))

$(O)/bench/sharing: $(call objects,tests/bench/sharing/*.c tests/unit/support/encode.c) $(MOCK_GUEST) \
		$(O)/libweft-internal.a | $(O)/weftd
	$(call say,LD)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIB_LIBS)

$(O)/bench/guest: $(call objects,tests/bench/guest.c tests/selftests/admin.c tests/selftests/client.c \
		tests/unit/support/encode.c) | $(O)/weftd
	$(call say,LD)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^

$(O)/obj/tests/bench/replay.o: PART_FLAGS += -isystem $(KSELFTEST) -Wno-missing-prototypes

$(O)/bench/replay: $(call objects,tests/bench/replay.c tests/unit/support/encode.c) \
		$(O)/libweft-internal.a
	$(call say,LD)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIB_LIBS) $(WRAP_ALLOCATIONS)

# It measures this processor, so it may use all that this processor has.
$(O)/obj/tests/bench/machine.o: PART_FLAGS += -Ifirmware -march=native

$(O)/bench/machine.so: $(O)/obj/tests/bench/machine.o
	$(call say,LD)
	@mkdir -p $(@D)
	$(CC) -shared $(ALL_LDFLAGS) -o $@ $^
