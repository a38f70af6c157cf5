PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint

demo: .venv/installed
	$(BIN)/foveal demo --out demo-results

# In the order of the folders, so that the slow demos start first.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-lowest:
	$(PYTHON) tests/lowest_versions.py .venv-lowest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/installed
