PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n 2 --dist worksteal
# The tests fill the cores with processes, so threads of BLAS would only wait for each other.
test test-long test-python: export OPENBLAS_NUM_THREADS = 1

.PHONY: demo test test-long test-python set-up lint proofs mutants bench clean

demo: .venv/with-gym
	$(BIN)/python demo.py

test: set-up
	$(PYTEST) -m "not long"

# Also the slowest tests, the other half of the sample solvers, and three times as many random examples.
test-long: set-up
	$(PYTEST) --hypothesis-profile long

# Lean takes longest and needs little, so the rest is installed and linted meanwhile.
set-up: .venv/with-lean
	$(MAKE) --no-print-directory -j 3 proofs lint .venv/with-peers

# All that needs no Lean.
test-python: lint .venv/with-peers
	$(PYTEST) -m "not long" --ignore tests/lean --deselect "tests/test_docs.py::test_examples_work[trust.md]"

lint: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Installs Lean if it is missing. The tests and `certify --lean` use this same build, in the cache.
# It runs as a module, because a pip at work beside it replaces the script.
proofs: .venv/with-lean
	$(BIN)/python -m exactdp install-lean

# Mutation testing of the kernel.
mutants: .venv/with-mutants
	$(BIN)/python tests/kernel/mutants.py $(ARGS)

bench: .venv/with-gym .venv/with-bench
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra of pyproject.toml.
.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable ".[$*]"
	touch $@

# Byte-compiling takes half of pip's time, and the tests import few of those files.
.venv/with-test .venv/with-peers: PIP_FLAGS = --no-compile

# One pip at a time.
.venv/with-peers: | .venv/with-test
