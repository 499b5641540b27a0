PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# TORCH=cpu adds PyTorch's own index, where pip finds the pinned version's CPU build and prefers it.
TORCH_INDEX := $(if $(filter cpu,$(TORCH)),--extra-index-url https://download.pytorch.org/whl/cpu)
# $(call pip_install,ENVIRONMENT,CONSTRAINTS): pip shows its progress, except in CI.
pip_install = $(1)/bin/pip install $(if $(CI),--quiet) $(TORCH_INDEX) --constraint $(2)

# Seconds. A test that hangs fails by name, with each thread's stack, and the others still run.
TEST_TIMEOUT ?= 600
export PYTEST_TIMEOUT := $(TEST_TIMEOUT)

# The tests' models are small, so two processes of one thread finish sooner than one process of two.
TEST_JOBS ?= 2
PARALLEL_PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses $(TEST_JOBS) --dist loadfile

.DEFAULT_GOAL := install
.PHONY: install demo test test-slow test-slow-python lint

# Each file adds the targets of one optional part. It appends its suite to SLOW_SUITES if the suite
# uses every core, and otherwise to ONE_CORE_SUITES, which run side by side.
SLOW_SUITES := test-slow-python
ONE_CORE_SUITES :=
include $(wildcard make/*.mk)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
ifneq ($(TORCH),cpu)
	@echo "On Linux, torch from PyPI brings about 3 GB of CUDA libraries. Without a GPU, add TORCH=cpu to this command."
endif
	$(PYTHON) -m venv $(VENV)
	$(call pip_install,$(VENV),constraints.txt) --editable '.[dev,onnx]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/fedgraph run --method apfl --dataset demo

test: $(INSTALLED)
	$(PARALLEL_PYTEST) -m 'not (slow or gpu or video or flower)'

test-slow: $(SLOW_SUITES)
	$(MAKE) --no-print-directory --jobs $(TEST_JOBS) $(ONE_CORE_SUITES)

test-slow-python: $(INSTALLED)
	$(PARALLEL_PYTEST) -m 'slow and not (gpu or video or flower)'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
