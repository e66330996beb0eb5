# SPDX-License-Identifier: MIT
# The execution provider for ONNX Runtime. It is built wherever that project's headers are found.

ORT_HEADER := $(firstword $(wildcard $(addsuffix /onnxruntime_ep_c_api.h,$(ORT_INCLUDE) \
	$(WEFT_CACHE)/onnxruntime/include/onnxruntime/core/session \
	/usr/local/include/onnxruntime /usr/include/onnxruntime)))
ORT_OBJS := $(call objects,libuser/ort/*.c)
ORT_PROVIDER := $(if $(ORT_HEADER),$(O)/libweft-ort.so)
ORT_LINK = $(CC) -shared $(ALL_LDFLAGS) $(ORT_OBJS) -L$(O) -lweft

.PHONY: ort
all: $(ORT_PROVIDER)
ort:
	$(if $(ORT_HEADER),,.ci/setup ort)
	$(MAKE) $(AGAIN) all $(O)/libweft-ort.so

$(ORT_OBJS): PART_FLAGS += -fvisibility=hidden -isystem $(dir $(ORT_HEADER))

$(O)/libweft-ort.so: $(ORT_OBJS) $(O)/libweft.so
	$(call say,LD)
	$(ORT_LINK) -o $@ -Wl,-rpath,'$$ORIGIN'
