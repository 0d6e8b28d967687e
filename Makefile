PYTHON ?= python3
INSTALL = -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint soak bench

demo: .venv-demo/installed
	.venv-demo/bin/liftstream demo

test: lint
	.venv/bin/pytest --numprocesses 2

soak: .venv/installed
	.venv/bin/python -m tests.faults.harness

bench: .venv/installed
	.venv/bin/python -m benchmarks.throughput $(THROUGHPUT)
	.venv/bin/python -m benchmarks.learning $(LEARNING)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(INSTALL) '.[dev]'
	touch $@

.venv-demo/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(INSTALL) .
	touch $@
