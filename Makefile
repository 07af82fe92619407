PYTHON ?= python3
BIN := .venv/bin
VALIDATOR := tools/fhir-validator

LOWEST := .venv/lowest
# Between them, these tests use every run-time dependency.
LOWEST_TESTS := tests/test_dependencies.py tests/test_doctests.py tests/auth tests/migrations \
	tests/app/intake/test_hl7_messages.py tests/app/operations/test_health.py \
	tests/cli/commands/test_lab_files.py tests/cli/commands/test_service_commands.py \
	tests/ehr/test_client.py tests/fhir/conformance tests/fhir/test_xml.py tests/labfiles/readers \
	tests/report/test_document.py tests/scorers/test_training.py tests/stats/calibration/test_fit.py tests/tabular \
	tests/web/middleware/test_formats.py tests/web/middleware/test_jwts.py tests/web/servers

.PHONY: demo test test-lowest lint bench image pictures clean

demo: .venv/.runtime
	@$(BIN)/sleepbounds demo

test: .venv/.test $(VALIDATOR)/node_modules
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

test-lowest: $(LOWEST)/.installed $(VALIDATOR)/node_modules
	$(LOWEST)/bin/pytest -n auto --maxprocesses 4 --dist loadfile $(or $(ARGS),$(LOWEST_TESTS))

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# BUNDLES="studies/*.json" times your own studies in place of synthetic ones. It takes `.jsonl` nights too.
bench: .venv/.test
	$(BIN)/python -m benchmarks $(BUNDLES)

image:
	deploy/try-image.sh $(ARGS)

pictures: .venv/.test
	$(BIN)/python docs/images/renew.py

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

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv

# The oldest Python that we support. The `test` extra is left out, because it would raise some versions.
$(LOWEST)/.installed: Makefile pyproject.toml .ci/lowest.py | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python 3.11 $(LOWEST)
	$(BIN)/python .ci/lowest.py > $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --requirements $(LOWEST)/pins.txt --editable . \
		edfio hl7 hl7apy lxml pytest pytest-xdist
	@touch $@

# Without Node.js, the tests that need the independent FHIR validator skip.
$(VALIDATOR)/node_modules: $(VALIDATOR)/package.json
	@if command -v npm >/dev/null; then cd $(VALIDATOR) && npm install --silent --no-package-lock && touch node_modules; fi
