PYTHON ?= python3
EXTRAS ?= dev
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench test-oldest test-install

demo: $(VENV)/.installed
	$(BIN)/effectlens demo

test: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/pytest -n 2 -q

lint: $(VENV)/.installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers' requirements are loose, so they fit beside the development packages.
bench: $(VENV)/.installed-bench
	@status=0; for script in $$(grep -l __main__ benchmarks/*.py); do \
		echo "== $$script"; $(BIN)/python $$script || status=1; \
	done; exit $$status

# The tree tests on the lowest versions that pyproject.toml allows for these packages.
OLDEST := lightgbm|xgboost-cpu|catboost|scikit-learn|numba
test-oldest:
	$(PYTHON) -m venv $(VENV)/oldest
	$(VENV)/oldest/bin/python -m pip install --quiet -e . pytest hypothesis polars pyarrow statsmodels \
		$$(grep -oE '"($(OLDEST))>=[0-9.]+' pyproject.toml | tr -d '"' | sed 's/>=/==/' | sort -u)
	$(VENV)/oldest/bin/python -m pytest -q tests/trees

test-install:
	PYTHON=$(PYTHON) bash tests/install.sh

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	touch $@
