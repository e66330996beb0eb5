# SPDX-License-Identifier: MIT
# The ONNX importer, with the parser that protoc-c generates from its schema.

ONNX_GEN := $(O)/gen/onnx
ONNX_OWN_OBJS := $(call objects,libuser/onnx/*.c)
ONNX_OBJS := $(ONNX_OWN_OBJS) $(ONNX_GEN)/schema.pb-c.o
ONNX_LIBS = $(shell pkg-config --libs libprotobuf-c)

$(ONNX_OBJS): PART_FLAGS += -isystem $(ONNX_GEN) $(shell pkg-config --cflags libprotobuf-c)
$(ONNX_OWN_OBJS): $(ONNX_GEN)/schema.pb-c.h

$(ONNX_GEN)/%.pb-c.c $(ONNX_GEN)/%.pb-c.h: libuser/onnx/%.proto | build-deps
	@mkdir -p $(@D)
	$(call say,PROTOC,$<)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(ONNX_GEN)/%.o: $(ONNX_GEN)/%.c
	$(call say,CC,$<)
	$(CC) $(ALL_CFLAGS) -c $< -o $@
