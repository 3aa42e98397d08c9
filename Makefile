# `make test` sets up what it needs in .venv and runs every test. `make lint` checks the style.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: test test-rust test-python lint

test: test-rust test-python

test-rust:
	cargo test --workspace --locked

test-python: $(VENV)/installed
	cargo build --locked
	$(BIN)/pytest -q tests/python

lint: $(VENV)/installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

$(VENV)/installed: tests/python/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -r $<
	touch $@
