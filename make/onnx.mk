# What tests/export runs exported files in: an environment without torch, and the web example's packages.
NO_TORCH_VENV := .venv-no-torch
OLDEST_ONNXRUNTIME := $(shell sed -n 's/.*"onnxruntime>=\([0-9.]*\)".*/\1/p' pyproject.toml)

.PHONY: web-example
test-slow-python: $(NO_TORCH_VENV)/.installed web-example

$(NO_TORCH_VENV)/.installed: pyproject.toml requirements-predict.txt
	$(PYTHON) -m venv $(NO_TORCH_VENV)
	$(NO_TORCH_VENV)/bin/pip install --quiet --no-compile --requirement requirements-predict.txt onnxruntime==$(OLDEST_ONNXRUNTIME)
	$(NO_TORCH_VENV)/bin/pip install --quiet --no-deps --editable .
	touch $@

web-example:
	@$(call needs,npm,the web example) || exit 0; \
	npm ci --prefix examples/web --ignore-scripts --no-audit --no-fund --no-update-notifier
