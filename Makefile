# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint bench clean

demo: $(VENV)/.lineal
	$(BIN)/lineal fit 'body_mass_g ~ flipper_length_mm + species' examples/penguins.csv

test: $(VENV)/.group-test
	$(BIN)/python -m pytest -q $(ARGS)

lint: $(VENV)/.group-test $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.group-bench
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build dist

$(VENV)/.pip:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'pip>=25.1'
	touch $@

$(VENV)/.lineal: $(VENV)/.pip pyproject.toml CMakeLists.txt $(wildcard native/*)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.group-%: $(VENV)/.lineal
	$(INSTALL) --group $*
	touch $@
