PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test coverage lint tools bench soak fuzz drift packaging bounds

demo: .venv/.demo
	@$(BIN)/python docs/demo.py

test: lint tools
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal $(ARGS)

coverage: tools
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest --numprocesses auto --dist worksteal $(ARGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports --no-logo
	$(BIN)/python docs/generate.py --check

tools: .venv/.dev
	$(BIN)/python -m tests.programs.install

bench: tools
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m benchmarks._soak $(ARGS)

fuzz: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto -m hypothesis --hypothesis-profile fuzz --timeout 3600 $(ARGS)

drift: tools
	$(BIN)/python -m tests.programs.install --newest
	TESTS_NEWEST=1 $(BIN)/python -m pytest --numprocesses auto --dist worksteal -m "not hypothesis" $(ARGS)

packaging: tools
	$(BIN)/python -m tests.packaging.check $(ARGS)

bounds: tools
	$(BIN)/python -m tests.packaging.check --bounds --numprocesses auto $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "askllm needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[local]' huggingface-hub
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	$(PIP) --only-binary mistralrs mistralrs || echo "The embedded model's tests will skip."
	@touch $@
