# SPDX-License-Identifier: MIT
# make fuzz: each NAME_fuzz.c is a libFuzzer target, built with ASan and UBSan in $(O)/fuzz.
#
# NAME_seeds.c or NAME_seeds.py, if there is one, fills the folder that it is given with first inputs.
# FUZZ picks targets by name. Each runs FUZZ_RUNS_NAME inputs from a fixed seed, or else for
# FUZZ_SECONDS, on a corpus that it keeps. FUZZ_FLAGS_NAME are its own options for libFuzzer.

FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ ?= $(FUZZ_NAMES)
FUZZ_CC ?= clang
FUZZ_LENGTH = $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),\
	-seed=1 -runs=$(or $(FUZZ_RUNS_$*),20000))

$(O)/obj/tests/fuzz/%.o: PART_FLAGS += -Ilibuser -Ilibuser/include -Ifirmware -Ifirmware/include \
	-Itests/unit

.PHONY: fuzz fuzz-objects
fuzz:
	.ci/setup fuzz
	$(MAKE) $(AGAIN) O=$(O)/fuzz CC=$(FUZZ_CC) CFLAGS='-O1 -g1' \
		SANITIZE=address,undefined,fuzzer-no-link $(FUZZ:%=fuzz-run-%)

fuzz-objects: $(call objects,tests/fuzz/*.c)

FUZZ_ARCHIVES = $(O)/tests/support.a $(O)/libweft-internal.a

$(O)/%_fuzz: $(O)/obj/tests/fuzz/%_fuzz.o $(FUZZ_ARCHIVES)
	$(call say,LD)
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(FUZZ_ARCHIVES) $(LIB_LIBS) \
		$(TEST_LIBS)

$(O)/%_seeds: $(O)/obj/tests/fuzz/%_seeds.o $(FUZZ_ARCHIVES)
	$(call say,LD)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIB_LIBS)

seeds_from = $(patsubst tests/fuzz/%_seeds.$(1),$(O)/seeds/%,$(wildcard tests/fuzz/*_seeds.$(1)))

$(call seeds_from,c): $(O)/seeds/%: $(O)/%_seeds
	$(call say,SEED,$*)
	rm -rf $@ && mkdir -p $@.new && $< $@.new && mv $@.new $@

$(call seeds_from,py): $(O)/seeds/%: tests/fuzz/%_seeds.py
	$(call say,SEED,$*)
	rm -rf $@ && mkdir -p $@.new && PYTHONPATH=tests/models $(PYTHON) $< $@.new && mv $@.new $@

$(O)/seeds/%:
	mkdir -p $@

# The short run starts from the seeds alone, so that it does not depend on earlier ones.
fuzz-run-%: corpus = $(O)/$(if $(FUZZ_SECONDS),corpus,short)/$*
fuzz-run-%: $(O)/%_fuzz $(O)/seeds/%
	$(if $(FUZZ_SECONDS),,rm -rf $(corpus))
	mkdir -p $(corpus)
	$< $(FUZZ_LENGTH) -timeout=60 -artifact_prefix=$(O)/$*- $(FUZZ_FLAGS_$*) $(corpus) \
		$(O)/seeds/$* >$(O)/$*.log 2>&1 || { tail -n 80 $(O)/$*.log; exit 1; }
	printf '  %-7s %s: %s\n' FUZZ $* "$$(grep ^Done $(O)/$*.log)"

FUZZ_RUNS_validator := 12000
FUZZ_FLAGS_validator := -max_len=4096
$(O)/validator_fuzz: private TEST_LIBS += -Wl,--wrap=aligned_alloc

FUZZ_RUNS_onnx := 8000
FUZZ_FLAGS_onnx := -max_len=4096 -malloc_limit_mb=2000000
$(O)/obj/tests/fuzz/onnx_mutate.o: PART_FLAGS += -isystem $(ONNX_GEN)
$(O)/obj/tests/fuzz/onnx_mutate.o: $(ONNX_GEN)/schema.pb-c.h
$(O)/onnx_fuzz: $(O)/obj/tests/fuzz/onnx_mutate.o
$(O)/onnx_fuzz: private TEST_LIBS += -Wl,--wrap=weft_buffer_create

FUZZ_RUNS_npy := 100000
FUZZ_FLAGS_npy := -max_len=1024
$(O)/npy_fuzz: $(call objects,$(addprefix libuser/cli/,array.c cast.c npy_read.c))

# The target plays the worker's loop and its crew.
FUZZ_RUNS_ring := 5000
FUZZ_FLAGS_ring := -max_len=1024 -len_control=0
$(O)/ring_fuzz: $(call objects,$(patsubst %,firmware/daemon/%.c,budget buffer chore job link program \
	queue request tenant))
