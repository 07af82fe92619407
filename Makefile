PYTHON ?= python3
BIN := .venv/bin
VALIDATOR := tools/fhir-validator

.PHONY: demo test lint bench clean

demo: .venv/.runtime
	@$(BIN)/sleepbounds demo

test: .venv/.test $(VALIDATOR)/node_modules
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# BUNDLES="studies/*.json" times your own studies in place of synthetic ones.
bench: .venv/.test
	$(BIN)/python -m benchmarks $(BUNDLES)

clean:
	rm -rf .venv $(VALIDATOR)/node_modules

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sleepbounds needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv --clear .venv

.venv/.runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]'
	@touch $@

.venv/.lint: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	@touch $@

# Without Node.js, the tests that need the independent FHIR validator skip.
$(VALIDATOR)/node_modules: $(VALIDATOR)/package.json
	@if command -v npm >/dev/null; then cd $(VALIDATOR) && npm install --silent --no-package-lock && touch node_modules; fi
