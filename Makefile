PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test types pytest ui install bench gpu

run: $(INSTALLED)
	$(BIN)/bdl run quick

ui: $(INSTALLED)
	$(BIN)/bdl ui

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(MAKE) --jobs 2 --no-print-directory types pytest

types: $(INSTALLED)
	$(BIN)/mypy

# More workers than cores, since two of them mostly wait for a Dagster daemon.
pytest: $(INSTALLED)
	$(BIN)/python -m compileall -q bdl_assets
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder

bench: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks.engines

# Installs nothing, so that it runs on a worker that has only the numerical libraries.
gpu: GPU_PYTHON ?= $(if $(wildcard $(INSTALLED)),$(BIN)/python,$(PYTHON))
gpu:
	$(GPU_PYTHON) -m pytest -m gpu $(addprefix bdl_assets_tests/nets/test_,choice.py engines.py stacked.py dynamics.py loops.py)
	$(GPU_PYTHON) -m benchmarks.gpu
	$(GPU_PYTHON) -m benchmarks.engines --device cuda

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing into .venv. The first time, this takes about two minutes."
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,dask,vision]"
	touch $@
