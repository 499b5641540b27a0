PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# Seconds. A test that hangs fails by name, with each thread's stack, and the others still run.
TEST_TIMEOUT ?= 600
export PYTEST_TIMEOUT := $(TEST_TIMEOUT)

.DEFAULT_GOAL := install
.PHONY: install demo test test-slow test-slow-python lint

# Each file adds the targets of one optional part, and appends its suite to SLOW_SUITES.
SLOW_SUITES := test-slow-python
include $(wildcard make/*.mk)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/fedgraph run --method apfl --dataset demo

test: $(INSTALLED)
	$(BIN)/pytest -q -m 'not (slow or gpu or video or flower)'

test-slow: $(SLOW_SUITES)

test-slow-python: $(INSTALLED)
	$(BIN)/pytest -q -m 'slow and not (gpu or video or flower)'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
