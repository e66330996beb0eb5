# SPDX-License-Identifier: MIT
# The CPU engine. The sources in vector/ are compiled once per instruction set, and the rest once.

CPU_VARIANTS := baseline $(if $(filter x86_64,$(ARCH)),avx2 avx512)
CPU_OBJS := $(call objects,firmware/cpu/*.c firmware/cpu/kernels/*.c) \
	$(CPU_VARIANTS:%=$(O)/obj/firmware/cpu/variant-%.o) \
	$(CPU_VARIANTS:%=$(O)/obj/firmware/cpu/stream-%.o)
# The AVX-512 geometry in AVX2 instructions, which only tests link.
CPU_TEST_OBJS := $(if $(filter x86_64,$(ARCH)),$(O)/obj/firmware/cpu/variant-wide.o \
	$(O)/obj/firmware/cpu/stream-wide.o)
$(O)/tests/kernel_test: $(CPU_TEST_OBJS)

# Every processor with AVX2 has F16C, which is older.
CPU_FLAGS_avx2 := -mavx2 -mfma -mf16c
CPU_FLAGS_avx512 := -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma
CPU_SMALL_CODE := -DSMALL_CODE -O1 -g1
CPU_FLAGS_wide := $(CPU_FLAGS_avx2) -DLANES=16 -Wno-psabi $(CPU_SMALL_CODE)

# Operands of different types may overlap. Only vec_fma() fuses, so that every path rounds alike.
$(O)/obj/firmware/cpu/%.o: PART_FLAGS += -Ifirmware -fno-strict-aliasing -ffp-contract=off \
	-fno-math-errno -ftree-vectorize

define compile-variant
$(call say,CC,$< ($*))
@mkdir -p $(@D)
$(CC) $(ALL_CFLAGS) $(CPU_FLAGS_$*) $(if $(SANITIZE),$(CPU_SMALL_CODE)) -DVARIANT=$* \
	-MMD -MP -c $< -o $@
endef

$(filter $(O)/obj/firmware/cpu/variant-%,$(CPU_OBJS) $(CPU_TEST_OBJS)): \
		$(O)/obj/firmware/cpu/variant-%.o: firmware/cpu/vector/variant.c | build-deps
	$(compile-variant)

$(filter $(O)/obj/firmware/cpu/stream-%,$(CPU_OBJS) $(CPU_TEST_OBJS)): \
		$(O)/obj/firmware/cpu/stream-%.o: firmware/cpu/vector/stream.c | build-deps
	$(compile-variant)
