# `make test` sets up what it needs in .venv and runs every test. `make lint` checks the style.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Without it, the tests on Python 3.7 say that they were skipped.
PYTHON37 ?= $(firstword $(foreach python,$(wildcard $(HOME)/.pyenv/versions/3.7*/bin/python) python3.7,\
	$(shell $(python) -c 'import sys; print(sys.executable)' 2>/dev/null)))
MACOS := $(filter Darwin,$(shell uname))
LIBRARY := target/debug/libfeatgen_python.$(if $(MACOS),dylib,so)
WHEEL_FLAGS ?= $(if $(MACOS),,--zig --compatibility manylinux2014)

.PHONY: test test-rust test-python lint bench module wheel python37

test: test-rust test-python

test-rust:
	cargo test --workspace --locked

test-python: module $(VENV)/installed $(VENV)-maxframe/installed $(if $(PYTHON37),$(VENV)-37/installed)
	$(BIN)/pytest -q

# The command, and the packages in python/ ready to import. Built together, they share their dependencies.
module:
	cargo build --workspace --locked
	install $(LIBRARY) python/featgen/_native.abi3.so

# In dist/: the source archive, and one wheel for Python 3.7 and later. On Linux it needs only glibc 2.17.
wheel: $(VENV)-wheel/installed
	$(VENV)-wheel/bin/maturin sdist --out dist
	PATH="$(CURDIR)/$(VENV)-wheel/bin:$$PATH" maturin build --release $(WHEEL_FLAGS) --out dist

python37:
	@echo $(PYTHON37)

# Every operator's Criterion benches, or with ONLY=lookup those whose names match.
bench:
	cargo bench -p featgen-benches --features criterion --locked -- $(ONLY)

lint: $(VENV)/installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --features featgen-benches/criterion --locked -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(VENV)/installed: tests/python/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -r $<
	touch $@

# MaxFrame needs an older NumPy and pyarrow than the other tests, and Python 3.7 older ones still.
$(VENV)-37/installed: override PYTHON = $(PYTHON37)
$(VENV)-%/installed: tests/python/requirements-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	touch $@
