# SPDX-License-Identifier: MIT
# The HIP engine's plug-ins, one for each make of GPU whose toolchain is at hand.

# HIP_TARGETS= and NVCC= each leave a plug-in out.
HIP_CC ?= clang-19
HIP_TARGETS ?= gfx908 gfx90a gfx942 gfx1030 gfx1100
ROCM_PATH ?= $(wildcard /opt/rocm)
NVCC ?= nvcc
# The driver compiles the PTX, which is for CUDA_PTX and later, on GPUs beyond CUDA_TARGETS.
CUDA_PTX ?= 80
CUDA_TARGETS ?= 90
# Code objects depend on no host flag, so other build folders may share them.
CODE_O ?= $(O)/gpu-code

ROCM_CFLAGS := -D__HIP_PLATFORM_AMD__ $(ROCM_PATH:%=-isystem %/include)
ROCM_LIBS := $(ROCM_PATH:%=-L%/lib -Wl,-rpath,%/lib) -lamdhip64
HIP_CFLAGS := -x hip --cuda-device-only --no-gpu-bundle-output -nogpulib -nogpuinc \
	-mcode-object-version=4
CUDA_PATH := $(patsubst %/bin/,%,$(dir $(realpath $(if $(NVCC),$(shell command -v $(NVCC))))))

HAVE_AMD := $(if $(HIP_TARGETS),$(shell \
	$(CC) $(ROCM_CFLAGS) -include hip/hip_version.h -E -x c /dev/null >/dev/null 2>&1 && \
	test -x "$$($(HIP_CC) -print-prog-name=lld 2>/dev/null)" && echo amd))
# CUDA 12 or later, and the C++ compiler that nvcc runs.
HAVE_NVIDIA := $(if $(wildcard $(CUDA_PATH:%=%/lib64/stubs/libcuda.so)),$(shell \
	grep -Eqs 'define CUDA_VERSION (1[2-9]|[2-9].)...$$' $(CUDA_PATH)/include/cuda.h && \
	command -v $(CXX) >/dev/null && echo nvidia))

hip_plugin = $(O)/libweft-hip-$(1).so.$(VERSION)
HIP_PLUGINS := $(foreach make,$(HAVE_AMD) $(HAVE_NVIDIA),$(call hip_plugin,$(make)))
HIP_FAMILIES := $(basename $(notdir $(wildcard firmware/hip/kernels/*.hip)))
HIP_LAUNCH_OBJS := $(call objects,firmware/hip/launch*.c)
HIP_SOURCES := $(filter-out firmware/hip/launch% firmware/hip/nvidia.c,$(wildcard firmware/hip/*.c))
HIP_AMD_OBJS := $(call objects,$(HIP_SOURCES)) $(HIP_LAUNCH_OBJS)
HIP_NVIDIA_OBJS := $(patsubst %.c,$(O)/obj/%.nvidia.o,$(HIP_SOURCES) firmware/hip/nvidia.c) \
	$(HIP_LAUNCH_OBJS)
# kernels/gpu.h says why each compiler is also told not to fuse operations.
KERNEL_FLAGS := -Iuapi -std=c++17 -O3

.PHONY: hip hip-amd hip-nvidia
all: hip
hip: $(HIP_PLUGINS)
hip-amd: $(call hip_plugin,amd)
hip-nvidia: $(call hip_plugin,nvidia)

$(O)/obj/firmware/hip/%.o: PART_FLAGS += -fvisibility=hidden $(ROCM_CFLAGS)

$(O)/obj/firmware/hip/%.nvidia.o: firmware/hip/%.c | build-deps
	$(call say,CC,$< for NVIDIA)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -DWEFT_HIP_NVIDIA -isystem $(CUDA_PATH)/include -MMD -MP -c $< -o $@

define amd_code_rule
$(CODE_O)/$(1)/%.co: firmware/hip/kernels/%.hip
	$$(call say,HIP,$$< for $(1))
	@mkdir -p $$(@D)
	$(HIP_CC) $(HIP_CFLAGS) --offload-arch=$(1) $(KERNEL_FLAGS) -ffp-contract=off -Wall \
		$(if $(WERROR),-Werror) -MMD -MP -MT $$@ -MF $$@.d $$< -o $$@
endef
$(foreach target,$(HIP_TARGETS),$(eval $(call amd_code_rule,$(target))))

$(CODE_O)/any/%.co: firmware/hip/kernels/%.hip
	$(call say,NVCC,$<)
	@mkdir -p $(@D)
	$(NVCC) -x cu -fatbin -arch=compute_$(CUDA_PTX) -code=compute_$(CUDA_PTX) \
		$(CUDA_TARGETS:%=-code=sm_%) $(KERNEL_FLAGS) -fmad=false $(NVCCFLAGS) \
		-allow-unsupported-compiler -MMD -MP -MT $@ -MF $@.d $< -o $@

-include $(wildcard $(CODE_O)/*/*.co.d)

# $(1) is the make, $(2) its folders of code objects and $(3) what people call them. The list's file
# changes only with the list, so that another choice of targets rebuilds the table.
define images_rule
$(O)/obj/firmware/hip/images-$(1).list: build-deps
	@mkdir -p $$(@D)
	echo $(2) $(HIP_FAMILIES) | cmp -s - $$@ || echo $(2) $(HIP_FAMILIES) >$$@

$(O)/obj/firmware/hip/images-$(1).o: firmware/hip/images.S $(O)/obj/firmware/hip/images-$(1).list \
		$(foreach target,$(2),$(HIP_FAMILIES:%=$(CODE_O)/$(target)/%.co))
	$$(call say,AS)
	$(CC) -c -Wa,-I$(CODE_O) -DTARGETS='$(2)' -DFAMILIES='$(HIP_FAMILIES)' \
		-DTARGET_NAMES='"$(3)"' $$< -o $$@
endef
$(eval $(call images_rule,amd,$(HIP_TARGETS),$(HIP_TARGETS)))
$(eval $(call images_rule,nvidia,any,sm_$(CUDA_PTX) and later))

HIP_LINK = $(CC) -shared $(ALL_LDFLAGS) $(if $(SANITIZE),,-Wl,-z,defs) -Wl,-soname,$(@F) -o $@ \
	$(filter %.o,$^)

$(call hip_plugin,amd): $(HIP_AMD_OBJS) $(O)/obj/firmware/hip/images-amd.o
	$(call say,LD)
	$(HIP_LINK) $(ROCM_LIBS) -lm

$(call hip_plugin,nvidia): $(HIP_NVIDIA_OBJS) $(O)/obj/firmware/hip/images-nvidia.o
	$(call say,LD)
	$(HIP_LINK) -L$(CUDA_PATH)/lib64/stubs -lcuda -lm
