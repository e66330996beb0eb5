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
