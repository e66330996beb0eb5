# SPDX-License-Identifier: MIT
# make lint. Once it has installed the tools, each lint-* goal can also be made alone.

LINT_DIRS = .ci debian driver firmware libuser tests uapi
LINT_C = $(shell find firmware libuser tests -name '*.[ch]' -o -name '*.hip')
LINT_TYPED = $(shell find $(LINT_DIRS) -name '*.py' ! -name 'test_*' ! -name conftest.py)
LINT_SHELL = $(shell find $(LINT_DIRS) -type f -exec \
	awk '/^#!.*[ \/](ba)?sh$$/ { print FILENAME } { nextfile }' {} +)
LINT_O ?= $(O)/lint
LINTS := lint-format lint-shell lint-python lint-driver lint-c

.PHONY: lint $(LINTS)
lint:
	.ci/setup lint
	$(MAKE) $(AGAIN) --keep-going --output-sync=line $(LINTS)
	echo 'lint: no findings'

lint-format:
	$(call say,LINT,clang-format)
	clang-format --dry-run --Werror $(LINT_C)

lint-shell:
	$(call say,LINT,shellcheck)
	shellcheck $(LINT_SHELL)

lint-python:
	$(call say,LINT,ruff and mypy)
	$(PYTHON) -m ruff check --quiet
	$(PYTHON) -m ruff format --quiet --diff
	$(PYTHON) -m mypy --no-error-summary $(LINT_TYPED)

# A build of its own, so that every file is checked with its real flags, and only when it changes.
lint-c:
	$(call say,LINT,-Werror and clang-tidy)
	$(MAKE) --no-print-directory O=$(LINT_O) WERROR=1 CC='.ci/tidy-cc $(CC)' \
		CODE_O=$(CODE_O) all unit-tests selftests hip-lint fuzz-objects
