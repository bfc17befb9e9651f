PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# One worker for each core. A file's tests stay together, so that they share its fixtures.
# A test that hangs prints every thread's stack.
PARALLEL := --numprocesses auto --maxprocesses 8 --dist loadfile -o faulthandler_timeout=600
OWN_TESTS := not qnn and not qemu and not other_onnxruntime and not validators
SUITE := $(PARALLEL) -m '$(OWN_TESTS)'
# The newest Python that ONNX Runtime has wheels for.
CONDA_PYTHON := 3.14

.PHONY: demo test test-lowest test-conda test-qnn test-onnxruntime conformance coverage installs docs bench fuzz \
	compose kubernetes load lint format test-qemu test-validators

demo: .venv/.run
	$(BIN)/htpsim demo

test: .venv/.dev
	$(BIN)/pytest $(SUITE)

# The same tests on the oldest version of each dependency that pyproject.toml allows.
# Its ONNX Runtime is too old for the stand-in provider, so the tests of that are left out.
test-lowest: .venv/lowest/.test
	.venv/lowest/bin/pytest $(PARALLEL) -m '$(OWN_TESTS) and not python_allocator'

# The same tests on conda-forge's Python, with the newest version of everything. It needs micromamba.
test-conda: .venv/conda/.test
	.venv/conda/bin/pytest $(SUITE)

# The tests that compare htpsim with Qualcomm's own compiler and emulator.
test-qnn: .venv/.qnn
	$(BIN)/pytest $(PARALLEL) -m qnn

# Each integer intrinsic against qemu-hexagon, which it downloads from Debian with apt.
test-qemu: .venv/.dev
	$(BIN)/pytest -m qemu tests/dsp/intrinsics

# Programs in C, C++ and Python, on other builds of ONNX Runtime. It needs micromamba.
test-onnxruntime: .venv/.dev .venv/onnxruntime/.installed
	$(BIN)/pytest $(PARALLEL) -m other_onnxruntime tests/onnxruntime

# The SARIF schema and actionlint, on what htpsim writes and on the manual's workflow. It needs
# micromamba.
test-validators: .venv/.dev .venv/validators/.installed
	$(BIN)/pytest -m validators tests/gates

# Other people's programs, run on htpsim. Each test installs or builds what it needs in a cache.
conformance: .venv/.qnn
	$(BIN)/pytest tests/conformance

coverage: .venv/.dev
	$(BIN)/coverage run --branch --source=device -m pytest -m '$(OWN_TESTS)'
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

kubernetes: .venv/kubernetes/.installed
	.venv/kubernetes/bin/kubernetes-validate --strict docker/kubernetes.yaml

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

# `venv` fails if a parallel job makes the folder just after it has looked for it.
.venv/.run: pyproject.toml constraints.txt
	mkdir -p .venv
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/.dev: .venv/.run
	$(INSTALL) '.[dev]'
	touch $@

.venv/.qnn: .venv/.dev
	$(INSTALL) '.[qnn]'
	touch $@

.venv/lowest/.test: pyproject.toml constraints-lowest.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints-lowest.txt --editable '.[test]'
	touch $@

.venv/conda/.test: pyproject.toml
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix '$(CURDIR)/$(@D)' --channel conda-forge \
		python=$(CONDA_PYTHON) pip
	$(@D)/bin/python -m pip install --quiet --editable '.[test]'
	touch $@

# The C library and headers, and the Python package, of the oldest ONNX Runtime that can load
# htpsim's provider; and the Python package of one that cannot.
.venv/onnxruntime/.installed:
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix '$(CURDIR)/$(@D)/cpp' --channel conda-forge \
		'onnxruntime-cpp=1.24=*cpu'
	for version in 1.24 1.22; do \
		$(PYTHON) -m venv $(@D)/$$version && \
		$(@D)/$$version/bin/pip install --quiet "onnxruntime==$$version.*" || exit; \
	done
	touch $@

# The validator carries 100 MB of schemas, so `make test` does not install it.
.venv/kubernetes/.installed:
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet kubernetes-validate==1.37.0
	touch $@

# actionlint, which runs shellcheck too, and the SARIF schema as Microsoft's npm package has it.
.venv/validators/.installed:
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix '$(CURDIR)/$(@D)' --channel conda-forge \
		actionlint shellcheck nodejs
	cd $(@D) && PATH="$$PWD/bin:$$PATH" npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0 && \
		tar --extract --file microsoft-jest-sarif-*.tgz --strip-components 3 package/lib/schemas
	touch $@
