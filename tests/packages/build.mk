# SPDX-License-Identifier: MIT
# make test-packages: builds the wheel and the .debs, and tries them on fresh systems.

.PHONY: test-packages
test-packages:
	.ci/setup test packages
	$(MAKE) --no-print-directory wheel deb
	$(MAKE) $(AGAIN) selftests-install
	O=$(O) tests/packages/run $(PACKAGE_STEPS)
