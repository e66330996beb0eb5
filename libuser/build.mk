# SPDX-License-Identifier: MIT
# libweft, with the firmware inside it for the embedded device, and its examples.

SONAME := libweft.so.0
LIB_PARTS := base device graph ops compile plan run task observe
LIB_OBJS := $(call objects,$(LIB_PARTS:%=libuser/%/*.c)) $(ONNX_OBJS) $(FIRMWARE_OBJS)
LIB_LIBS = $(shell pkg-config --libs libdrm jansson) $(ONNX_LIBS) -lm
# For programs in $(O), which find the library beside them.
LINK_LIBWEFT = -L$(O) -lweft -Wl,-rpath,'$$ORIGIN'
EXAMPLES := $(patsubst libuser/examples/%.c,$(O)/example-%,$(wildcard libuser/examples/*.c))

$(O)/obj/libuser/%.o: PART_FLAGS += -Ilibuser/include
$(foreach part,$(LIB_PARTS),$(eval $(O)/obj/libuser/$(part)/%.o: PART_FLAGS += -Ilibuser))
$(O)/obj/libuser/device/%.o: PART_FLAGS += -Ifirmware/include \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags libdrm))

all: $(O)/libweft.so $(EXAMPLES)

# Never unloaded, since a job may still be running when its last handle has gone.
$(O)/$(SONAME): $(LIB_OBJS) libuser/libweft.map
	$(call say,LD)
	$(CC) -shared $(ALL_LDFLAGS) -Wl,-soname,$(SONAME) -Wl,-z,nodelete -Wl,--version-script,libuser/libweft.map \
		$(if $(SANITIZE),,-Wl,-z,defs) -o $@ $(LIB_OBJS) $(LIB_LIBS)

$(O)/libweft.so: $(O)/$(SONAME)
	ln -sf $(SONAME) $@

# For unit tests, which also reach what the version script hides.
$(O)/libweft-internal.a: $(LIB_OBJS)
	$(call say,AR)
	rm -f $@ && $(AR) rcsT $@ $^

$(O)/example-%: $(O)/obj/libuser/examples/%.o $(O)/libweft.so
	$(call say,LD)
	$(CC) $(ALL_LDFLAGS) -o $@ $< $(LINK_LIBWEFT) -lm
