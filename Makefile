PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := -m pytest --numprocesses auto --dist worksteal -rfE
SIDE_BY_SIDE = $(MAKE) --no-print-directory --jobs 3
CHECKS := check-style check-linux check-win32 check-darwin check-imports check-docs

.PHONY: demo quick test coverage lint tools bench soak fuzz drift packaging bounds
.PHONY: $(CHECKS)

demo: .venv/.demo
	@$(BIN)/python docs/demo.py

quick: .venv/.dev
	@$(SIDE_BY_SIDE) $(filter-out check-win32 check-darwin,$(CHECKS))
	$(BIN)/python $(PYTEST) --quick $(ARGS)

test: .venv/.dev
	@$(SIDE_BY_SIDE) tools $(CHECKS)
	$(BIN)/python $(PYTEST) $(ARGS)

coverage: tools
	$(BIN)/coverage erase
	$(BIN)/coverage run $(PYTEST) $(ARGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: .venv/.dev
	@$(SIDE_BY_SIDE) $(CHECKS)

check-style:
	$(BIN)/ruff check
	$(BIN)/ruff format --check

check-linux check-win32 check-darwin: check-%:
	$(BIN)/mypy --platform $* --cache-dir .mypy_cache/$*

check-imports:
	$(BIN)/lint-imports --no-logo

check-docs:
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
	TESTS_NEWEST=1 $(BIN)/python $(PYTEST) -m "not hypothesis" $(ARGS)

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
