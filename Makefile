PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin
OF_KERNELS := tests/arrays tests/mining tests/ranking tests/stages

.PHONY: demo test suite bounds lint kafka bench chaos deploy-check reference

demo: .venv/.product
	$(BIN)/rulestream demo

test: .venv/.dev
	$(MAKE) --no-print-directory --jobs=3 lint bounds suite

# The kernels are compiled first, so that no test has to wait for that.
suite: .venv/.dev
	$(BIN)/python -c 'from rulestream.runtime.kernels import warm_up; warm_up()'
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(addprefix --ignore=,$(OF_KERNELS)) $(ARGS)

# The kernels' own tests, with every array index checked.
bounds: .venv/.dev
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.bounds_cache \
		$(BIN)/pytest --quiet -p no:cacheprovider $(OF_KERNELS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/.broker
	$(BIN)/python -m tests.broker $(PORT)

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/.dev
	$(BIN)/python -m tests.chaos $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m tests.chaos.moves)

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

.venv/.broker: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[broker]'
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@

.venv/.bench: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev,bench]'
	touch $@
