# SPDX-License-Identifier: MIT
# make test, make zoo and make bench. Each installs what it needs, builds and runs.

include tests/vm/build.mk

TEST_PYTHON = WEFT_BUILD=$(O) $(PYTHON)

.PHONY: test zoo bench
test:
	.ci/setup test
	$(MAKE) $(AGAIN) all hip-amd module selftests $(O)/tests/device_test $(HIP_GUEST_TESTS)
	$(MAKE) $(AGAIN) O=$(O)/asan SANITIZE=address,undefined unit-tests hip-tests
	$(TEST_PYTHON) tests/run.py $(UNIT_TESTS:$(O)/%=$(O)/asan/%)

zoo:
	.ci/setup test
	$(MAKE) $(AGAIN) all
	$(TEST_PYTHON) -m pytest -v -m zoo $(if $(ZOO),-k '$(ZOO)')

bench:
	.ci/setup bench
	$(MAKE) $(AGAIN) all
	PYTHONPATH=tests/models $(TEST_PYTHON) tests/bench/main.py $(BENCH)
