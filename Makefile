PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
SOURCES := $(sort $(shell find library solvers schemas service client cli -type f -not -path '*/__pycache__/*'))
# The strict editable install links each file, so it is redone when the list of files changes.
LINKED := $(VENV)/linked-$(firstword $(shell echo $(SOURCES) | cksum))

.PHONY: serve test lint dev typescript bench bench-sweep bench-regret

serve: $(LINKED)
	@$(BIN)/gapweight serve $(ARGS)

test: dev
	$(BIN)/pytest $(ARGS)

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q tests/test_imports.py

bench: dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-sweep: dev
	$(BIN)/python -m benchmarks.sweep $(ARGS)

bench-regret: dev
	$(BIN)/python -m benchmarks.regret $(ARGS)

dev: $(LINKED) $(VENV)/dev $(if $(shell command -v npm),typescript/node_modules)

typescript: $(LINKED) typescript/node_modules
	cd typescript && PYTHON=$(abspath $(BIN))/python npm pack --loglevel=error

typescript/node_modules: typescript/package.json
	@echo "Installing what the TypeScript package needs"
	@cd typescript && npm install --no-audit --no-fund --loglevel=error
	@touch $@

$(VENV)/created:
	@echo "Creating $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) 'pip>=25.1'
	@touch $@

$(LINKED): pyproject.toml | $(VENV)/created
	@echo "Installing Gapweight and what it needs"
	@PYTHONWARNINGS='ignore:Editable installation' $(PIP) --editable . --config-settings editable_mode=strict
	@rm -f $(VENV)/linked-*
	@touch $@

$(VENV)/dev: pyproject.toml | $(LINKED)
	@echo "Installing what the tests and benchmarks need"
	@$(PIP) --group dev
	@$(PIP) --no-deps --group data
	@touch $@
