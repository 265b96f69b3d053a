PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin

.PHONY: demo test lint kafka bench chaos deploy-check reference

demo: .venv/.product
	$(BIN)/rulestream demo

test: lint
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/.dev
	$(BIN)/python -m tests.broker $(PORT)

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/.dev
	$(BIN)/python -m tests.chaos $(ARGS)

deploy-check: .venv/.dev
	$(BIN)/pytest tests/deploy/check_*.py $(ARGS)

reference: .venv/.dev
	$(BIN)/python -m tests.deploy.reference

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.product: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	touch $@

.venv/.bench: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev,bench]'
	touch $@
