PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
NATIVE := $(wildcard native/*.c)

STRICT := -std=c11 -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Werror
SANITIZE := -O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

.PHONY: setup demo test lint test-native test-arm64 clean

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py $(wildcard native/*)
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable '.[tune,dev]'
	touch $@

demo: setup
	$(BIN)/softarm demo

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-native:
	mkdir -p build
	$(CC) $(STRICT) $(SANITIZE) -Inative $(NATIVE) tests/native/test_core.c -lm -o build/test_core
	build/test_core

test-arm64:
	mkdir -p build
	aarch64-linux-gnu-gcc $(STRICT) -O3 -ffp-contract=fast -static -Inative $(NATIVE) \
		tests/native/test_core.c -lm -o build/test_core_arm64
	qemu-aarch64 -cpu cortex-a72 build/test_core_arm64

clean:
	rm -rf build dist $(VENV) *.egg-info controller/*.so
