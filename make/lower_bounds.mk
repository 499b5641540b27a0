# The oldest release that pyproject.toml allows of each dependency, in an environment of its own.
LOWER_VENV := .venv-lower-bounds
# The oldest releases have no wheels for a later Python.
LOWER_PYTHON ?= python3.11
# Between them, these use every dependency, and every operator on the CPU and on the shim.
LOWER_TESTS := tests/ops/attention tests/ops/dense tests/ops/frequency tests/gpu/test_kernels.py \
	tests/test_text.py tests/privacy/test_accounting.py tests/audit/test_rates.py \
	tests/config tests/data/datasets/folder/test_workbook.py \
	tests/cli/test_run.py tests/cli/test_data_download.py \
	tests/cli/test_data_show.py tests/data/formats tests/methods/cf_stgat tests/methods/test_fedclar.py \
	tests/models/test_export.py tests/nn/test_sparse_stgat_conv.py \
	tests/comparison/test_formats.py tests/report/test_page.py \
	tests/prediction/test_predictor.py tests/ops/build/test_loader.py::test_a_stalled_builder_is_not_waited_for

.PHONY: test-lower-bounds
ONE_CORE_SUITES += test-lower-bounds

$(LOWER_VENV)/.installed: pyproject.toml constraints.txt make/lower_bounds.py
	$(LOWER_PYTHON) -m venv $(LOWER_VENV)
	$(LOWER_VENV)/bin/python make/lower_bounds.py > $(LOWER_VENV)/constraints.txt
	$(call pip_install,$(LOWER_VENV),$(LOWER_VENV)/constraints.txt) --no-compile --editable . hypothesis psutil pytest pytest-timeout
	touch $@

test-lower-bounds:
	@$(call needs,$(LOWER_PYTHON),the lower bounds) || exit 0; \
	$(MAKE) --no-print-directory $(LOWER_VENV)/.installed \
		&& $(LOWER_VENV)/bin/pytest -q -m '(shim or not slow) and not (gpu or video or flower)' $(LOWER_TESTS)
