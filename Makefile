# Each target installs what it needs, given any Python 3 with venv.
PYTHON_VERSION := $(shell cat .python-version)
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install develop demo test lint docs bench pin

# Installs the `chandlery` command in $(PREFIX)/bin, independent of this checkout.
install:
	scripts/create-venv "$(PREFIX)/lib/chandlery"
	"$(PREFIX)/lib/chandlery/bin/pip" install --quiet --constraint requirements.txt .
	mkdir -p "$(PREFIX)/bin"
	ln -sf ../lib/chandlery/bin/chandlery "$(PREFIX)/bin/chandlery"

develop: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/chandlery demo

# Each pytest process has its own servers, and the tests of one file share their fixtures.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Reads every page again, since the reference depends on the code.
docs: $(INSTALLED)
	$(BIN)/python -m sphinx --fail-on-warning --fresh-env --quiet docs build/docs

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv. Keeps the versions that are pinned already, unless ARGS=--upgrade.
pin:
	uv pip compile pyproject.toml --extra dev --universal --python-version $(PYTHON_VERSION) --quiet \
		--no-annotate --custom-compile-command "make pin" --output-file requirements.txt $(ARGS)

$(INSTALLED): pyproject.toml requirements.txt .python-version
	scripts/create-venv $(VENV)
	$(BIN)/pip install --quiet --constraint requirements.txt --editable ".[dev]"
	$(BIN)/python -m compileall -q pipelines service workers
	touch $@
