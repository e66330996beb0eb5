# SPDX-License-Identifier: MIT
# make test, test-debug, zoo, bench and the like. Each installs what it needs, builds and runs.

include tests/vm/build.mk

TEST_PYTHON = WEFT_BUILD=$(O) $(PYTHON)
CONFORMANCE_PROGRAMS = $(CONFORMANCE_TESTS:%=$(O)/tests/%_test)
TSAN_PROGRAMS = $(TSAN_TESTS:%=$(O)/tsan/tests/%_test)

.PHONY: test test-debug zoo bench
test:
	.ci/setup test
	$(MAKE) $(AGAIN) all hip-amd module selftests-install $(CONFORMANCE_PROGRAMS) \
		$(HIP_GUEST_TESTS)
	$(MAKE) $(AGAIN) O=$(O)/asan SANITIZE=address,undefined unit-tests hip-tests
	$(MAKE) $(AGAIN) O=$(O)/tsan SANITIZE=thread CFLAGS='-O1 -g1' $(TSAN_PROGRAMS)
	$(TEST_PYTHON) tests/run.py $(UNIT_TESTS:$(O)/%=$(O)/asan/%) --tsan $(TSAN_PROGRAMS) \
		--conformance $(CONFORMANCE_PROGRAMS)

test-debug:
	.ci/setup test debug
	$(MAKE) $(AGAIN) $(O)/weftd selftests-install $(O)/guest-debug/weft.ko \
		$(O)/guest-debug/faulty/faulty.ko
	$(TEST_PYTHON) tests/run.py --debug

zoo:
	.ci/setup test
	$(MAKE) $(AGAIN) all
	$(TEST_PYTHON) -m pytest -v -m zoo $(if $(ZOO),-k '$(ZOO)')

bench:
	.ci/setup bench
	$(MAKE) $(AGAIN) all
	PYTHONPATH=tests/models $(TEST_PYTHON) tests/bench/main.py $(BENCH)

# FORCE=1 also records what breaks existing programs.
.PHONY: record-interface
record-interface:
	$(MAKE) $(AGAIN) $(O)/weft python
	PYTHONPATH=tests/models $(TEST_PYTHON) tests/interface/frozen.py $(if $(FORCE),--force)

# The settings keep Ray to the loopback address, and from reporting its use.
.PHONY: test-ray
test-ray:
	.ci/setup ray
	$(MAKE) $(AGAIN) all python
	RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 $(TEST_PYTHON) -m pytest tests/cluster
