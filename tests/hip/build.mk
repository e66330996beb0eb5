# SPDX-License-Identifier: MIT
# The HIP engine's tests: the double, the test programs, make test-gpu and make gpu-pack.

DOUBLE := $(O)/hip-double
DOUBLE_PLUGIN := $(DOUBLE)/$(notdir $(call hip_plugin,amd))
DOUBLE_KERNELS := $(HIP_FAMILIES:%=$(DOUBLE)/%.so)
HIP_TESTS := $(patsubst tests/hip/%.c,$(O)/tests/hip_%,$(wildcard tests/hip/*_test.c))
# The others ask things of the double.
GPU_TESTS := $(filter-out %/hip_launch_test %/hip_runtime_test %/hip_restart_test,$(HIP_TESTS)) \
	$(O)/tests/device_test $(O)/tests/cache_test
HIP_GUEST_TESTS := $(patsubst %,$(O)/tests/hip_%_test,restart engine models)
GPU_PACK := $(O)/gpu-pack

$(O)/obj/tests/hip/%.o: PART_FLAGS += -Ilibuser/include -Ifirmware -Ifirmware/include \
	-Itests/unit -isystem $(KSELFTEST) $(ROCM_CFLAGS)
$(O)/obj/tests/hip/%_test.o: PART_FLAGS += -Wno-missing-prototypes
$(call objects,tests/hip/*.c): $(KSELFTEST)/kselftest_harness.h

.PHONY: hip-double hip-tests hip-lint gpu-pack test-gpu
hip-double: $(DOUBLE_PLUGIN) $(DOUBLE_KERNELS)
hip-tests: hip-double $(HIP_TESTS) $(O)/tests/device_test $(O)/tests/cache_test $(O)/weftd
hip-lint: $(DOUBLE_PLUGIN) $(HIP_TESTS)

$(DOUBLE)/libhip-double.so: $(filter-out %/images.o,$(call objects,tests/hip/double/*.c))
	$(call say,LD)
	@mkdir -p $(@D)
	$(HIP_LINK)

# The very objects of the plug-in for AMD's GPUs.
$(DOUBLE_PLUGIN): $(HIP_AMD_OBJS) $(O)/obj/tests/hip/double/images.o $(DOUBLE)/libhip-double.so
	$(call say,LD)
	$(HIP_LINK) -L$(DOUBLE) -lhip-double -Wl,-rpath,'$$ORIGIN' -lm

$(DOUBLE_KERNELS): $(DOUBLE)/%.so: firmware/hip/kernels/%.hip | $(DOUBLE)/libhip-double.so
	$(call say,CXX,$<)
	$(CXX) -x c++ $(KERNEL_FLAGS) -O1 -g1 -ffp-contract=off -fno-strict-aliasing -fno-exceptions \
		$(SANITIZE_FLAGS) -Itests/hip/double -DWEFT_GPU_PORT='"port.h"' \
		-fPIC -shared -MMD -MP -MF $@.d $< -o $@ -L$(DOUBLE) -lhip-double
-include $(wildcard $(DOUBLE)/*.d)

$(O)/tests/hip_%_test: $(O)/obj/tests/hip/%_test.o $(O)/obj/tests/hip/rig.o $(O)/tests/support.a \
		$(O)/libweft-internal.a
	$(call say,LD)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIB_LIBS) $(TEST_LIBS)

$(O)/tests/hip_launch_test: $(HIP_LAUNCH_OBJS)
$(O)/tests/hip_launch_test $(O)/tests/hip_runtime_test: $(DOUBLE)/libhip-double.so
$(O)/tests/hip_launch_test $(O)/tests/hip_runtime_test: private TEST_LIBS = \
	-Wl,-rpath,'$$ORIGIN/../hip-double'

# Whatever is made a prerequisite goes into the folder.
gpu-pack: $(HIP_PLUGINS) $(GPU_TESTS) $(O)/weft $(O)/$(SONAME) tests/hip/pack/run \
		tests/hip/pack/test-gpu
	$(if $(HIP_PLUGINS),,$(error there is no GPU toolchain; see docs/gpu.md))
	$(call say,PACK,$(GPU_PACK))
	tests/hip/pack/make $(GPU_PACK) $^

test-gpu:
	.ci/setup gpu
	$(MAKE) $(AGAIN) gpu-pack
	$(GPU_PACK)/run test-gpu
