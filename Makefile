PYTHON ?= python3
VENV ?= .venv
SEED ?= $(shell date +%Y%m%d)
BIN = $(VENV)/bin

.PHONY: campaign demo docs pictures test test-setup wheel

demo: $(VENV)/installed
	$(BIN)/maxmargin train examples/penguins.csv --target sex --cv 5 --report penguins.html

test: test-setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

# Fits awkward problems from a new seed, and rechecks every proof. It takes about ten minutes.
campaign: test-setup
	$(BIN)/python -m tests.campaign 10000 $(SEED)

docs: $(VENV)/installed-for-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site
	@echo "Open build/site/docs/index.html"

# Compiles every loop into dist/, for this Python and the newest Numba. It takes some minutes.
wheel: | $(BIN)/python
	MAXMARGIN_COMPILE=all $(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

pictures: $(VENV)/installed
	cd docs/pictures && for name in *.png; do $(abspath $(BIN))/python ../../examples/$${name%.png}.py; done

test-setup: $(VENV)/installed-for-tests

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Python will compile the few modules that are used, in less time than pip would compile them all.
$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

$(VENV)/installed-for-docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[docs]'
	touch $@ $(VENV)/installed

$(VENV)/installed-for-tests: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch $@ $(VENV)/installed
