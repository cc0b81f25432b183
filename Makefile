# Each target sets up what it needs in .venv, so Python 3.14 or later and make are enough.
PYTHON ?= $(shell for name in python3 python3.15 python3.14; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null && echo $$name && break; done)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.installed
	$(BIN)/liteproc run orderProcess --path processes/order --vars processes/order/order.vars.json --state-dir .demo

test: $(VENV)/.developing
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.developing
	$(BIN)/python tests/benchmarks/run.py $(CASES)

$(BIN)/python:
	$(if $(PYTHON),,$(error liteproc needs Python 3.14 or later. Name it with: make PYTHON=/path/to/python))
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.developing: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev,postgres]'
	touch $@
