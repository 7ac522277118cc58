# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
SOURCES := pyproject.toml CMakeLists.txt $(wildcard native/*)

.PHONY: demo test test-spark quick lint docs bench clean

demo: $(VENV)/.kernels-best
	$(BIN)/lineal fit 'body_mass_g ~ flipper_length_mm + species' examples/penguins.csv

test: $(VENV)/.group-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto -m 'not spark' $(ARGS)

# In one process, so that the tests share one cluster.
test-spark: $(VENV)/.group-test $(VENV)/.group-servers
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -m spark $(ARGS)

quick: $(VENV)/.group-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto -m 'not slow and not spark' $(ARGS)

lint: $(VENV)/.group-test $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.group-docs
	$(BIN)/mkdocs build --strict
	@echo "Open site/index.html."

bench: $(VENV)/.group-bench
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build dist site

$(VENV)/.pip:
	@echo "Making a Python environment in $(VENV)."
	@$(PYTHON) -m venv $(VENV)
	@$(INSTALL) 'pip>=25.1'
	@touch $@

$(VENV)/.kernels-best: $(VENV)/.pip $(SOURCES)
	@echo "Installing the dependencies, and compiling the kernels for this processor: about a minute."
	@LINEAL_BUILD=best $(INSTALL) --editable .
	@touch $@

$(VENV)/.kernels-all: $(VENV)/.pip $(SOURCES)
	@echo "Compiling the kernels for every instruction set, which the tests compare: about two minutes."
	@LINEAL_BUILD=all $(INSTALL) --editable .
	@touch $@ $(VENV)/.kernels-best

$(VENV)/.group-%: $(VENV)/.kernels-all
	@echo "Installing the packages for: $*."
	@$(INSTALL) --group $*
	@touch $@
