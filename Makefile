PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test conformance coverage installs docs bench fuzz compose load lint format

demo: .venv/.run
	$(BIN)/htpsim demo

test: .venv/.dev
	$(BIN)/pytest

# Other people's programs, run on htpsim. Each test installs or builds what it needs in a cache.
conformance: .venv/.dev
	$(BIN)/pytest tests/conformance

coverage: .venv/.dev
	$(BIN)/coverage run --branch --source=device -m pytest
	$(BIN)/coverage report --skip-covered --show-missing --fail-under=95

# A wheel and a git URL, each installed in a new environment.
installs: .venv/.dev
	$(BIN)/pytest tests/installs/check_installs.py

# The output that the manual shows, and the pinned public interface.
docs: .venv/.dev
	$(BIN)/python -m tests.docs

bench: .venv/.dev
	$(BIN)/python -m tests.benchmarks

# Schemathesis against the REST API. For a long run: make fuzz REQUESTS=100000
fuzz: .venv/.dev
	$(BIN)/python -m tests.server.fuzz_rest $(REQUESTS)

# The image and both Compose environments, under Podman. It needs root.
compose: .venv/.run
	.ci/compose

load: .venv/.dev
	$(BIN)/python -m tests.benchmarks.load

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

.venv/.run: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/.dev: .venv/.run
	$(INSTALL) '.[dev]'
	touch $@
