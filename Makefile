PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test test-cluster lint generate compiled bench

demo: .venv/runtime.installed
	$(BIN)/scorewatch demo

test: .venv/dev.installed compiled
	$(BIN)/pytest -n 2 --dist loadfile

test-cluster: .venv/dev.installed
	SCOREWATCH_FULL=1 $(BIN)/pytest tests/cluster tests/sources/test_bucket.py

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/runtime.installed
	$(BIN)/python -m scorewatch.outputs.grafana deploy/grafana/dashboards
	$(BIN)/python -m scorewatch.outputs.metrics_page > docs/metrics.md

# Where Python is told to write no bytecode, each of the many agents that tests start would compile the source anew.
compiled: .venv/dev.installed
	$(BIN)/python -m compileall -q agent

bench: .venv/dev.installed compiled
	$(BIN)/python -m benchmarks.run

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/runtime.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/dev.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/runtime.installed
