# SPDX-License-Identifier: MIT
# The Python package, in $(O)/python for PYTHONPATH, and its wheel.

# One module serves every Python from 3.11 on, whichever one's headers it is built with.
ifndef PYTHON_INCLUDE
PYTHON_INCLUDE := $(patsubst -I%,%,$(shell pkg-config --cflags 'python3 >= 3.11' 2>/dev/null))
endif
PYTHON_CFLAGS ?= $(PYTHON_INCLUDE:%=-isystem %)
PYTHON_OBJS := $(call objects,libuser/python/native/*.c)
PYTHON_SOURCES := $(wildcard $(addprefix libuser/python/weft/,*.py *.pyi py.typed))
PYTHON_O := $(O)/python/weft
PYTHON_LINK = $(CC) -shared $(ALL_LDFLAGS) $(PYTHON_OBJS) -L$(O) -lweft

.PHONY: python python-deps python-stage wheel
all: $(if $(PYTHON_INCLUDE),python)
python: $(PYTHON_SOURCES:libuser/python/weft/%=$(PYTHON_O)/%) $(PYTHON_O)/_native.abi3.so \
	$(PYTHON_O)/weft $(ORT_PROVIDER:$(O)/%=$(PYTHON_O)/%)

build-deps: $(if $(filter python python-stage install-python,$(MAKECMDGOALS)),python-deps)
python-deps:
	.ci/check-build-deps --python "$(PYTHON_CFLAGS)" $(CC)

$(PYTHON_OBJS): PART_FLAGS += $(PYTHON_CFLAGS)

$(PYTHON_O)/%: libuser/python/weft/%
	@mkdir -p $(@D)
	ln -sfr $< $@

$(PYTHON_O)/weft $(PYTHON_O)/libweft-ort.so: $(PYTHON_O)/%: $(O)/%
	@mkdir -p $(@D)
	ln -sfr $< $@

$(PYTHON_O)/_native.abi3.so: $(PYTHON_OBJS) $(O)/libweft.so
	$(call say,LD)
	@mkdir -p $(@D)
	$(PYTHON_LINK) -o $@ -Wl,-rpath,'$$ORIGIN/../..'

# What a wheel has besides the sources, for hatch_build.py. All of it lies in one folder.
python-stage: $(PYTHON_OBJS) $(O)/weft $(HIP_PLUGINS) $(ORT_PROVIDER)
	$(call say,STAGE,$(O)/stage)
	rm -rf $(O)/stage
	install -D -s -t $(O)/stage $(O)/weft $(O)/$(SONAME) $(HIP_PLUGINS) $(ORT_PROVIDER)
	$(PYTHON_LINK) -s -o $(O)/stage/_native.abi3.so -Wl,-rpath,'$$ORIGIN'

# auditwheel adds the libraries that libweft needs. A GPU's runtime must be the machine's own.
wheel:
	.ci/setup wheel
	$(call say,WHEEL,$(O)/dist)
	rm -rf $(O)/wheel $(O)/dist/*.whl
	O=$(O) $(PYTHON) -m pip wheel -q --no-deps --no-build-isolation -w $(O)/wheel .
	PATH='$(dir $(PYTHON))':$$PATH $(PYTHON) -m auditwheel repair -w $(O)/dist \
		--exclude 'libamdhip64.so.*' --exclude 'libcuda.so.*' $(O)/wheel/*.whl
