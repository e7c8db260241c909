PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The command starts slowly from sources where Python is told to keep no bytecode.
COMPILE := $(BIN)/python -m compileall -q src

.PHONY: demo test lint examples clean

demo: $(VENV)/.runtime
	$(BIN)/replaykit demo

test: $(VENV)/.dev
	$(COMPILE)
	$(BIN)/python -m pytest -q -n auto --dist worksteal $(PYTEST)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

examples: $(VENV)/.dev
	$(BIN)/python -m workloads.remake

clean:
	rm -rf $(VENV) build dist replaykit-demo replaykit-results

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "needs Python 3.11+: set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(COMPILE)
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,cluster,pcap-export]'
	$(COMPILE)
	touch $@ $(VENV)/.runtime
