# The API reference, built from the docstrings into build/docs.
.PHONY: docs

docs: $(INSTALLED)
	$(BIN)/python make/api_reference.py fedgraph build/docs
