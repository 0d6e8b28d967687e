PYTHON ?= python3
INSTALL = -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint

demo: .venv-demo/installed
	.venv-demo/bin/liftstream demo

test: lint
	.venv/bin/pytest --numprocesses 2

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
