# Flower needs older releases of typer and rich than development uses, so it has an environment of its own.
FLOWER_VENV := .venv-flower

.PHONY: flower sites-demo test-flower
SLOW_SUITES += sites-demo
ONE_CORE_SUITES += test-flower

flower: $(FLOWER_VENV)/.installed

$(FLOWER_VENV)/.installed: pyproject.toml constraints-flower.txt
	$(PYTHON) -m venv $(FLOWER_VENV)
	$(call pip_install,$(FLOWER_VENV),constraints-flower.txt) --editable '.[flower]' psutil pytest pytest-timeout
	touch $@

sites-demo: flower
	$(FLOWER_VENV)/bin/python -m benchmarks.sites_demo

test-flower: flower
	$(FLOWER_VENV)/bin/pytest -q -m flower tests/deploy tests/releases tests/test_examples.py
