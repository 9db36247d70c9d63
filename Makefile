PYTHON ?= python3
BIN := .venv/bin

.PHONY: test demo lint bench bench-scale bench-install

test: $(BIN)/.installed
	$(BIN)/pytest -q -n 4

demo: $(BIN)/.installed
	$(BIN)/python -m tests.demo

lint: $(BIN)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --platform linux
	$(BIN)/mypy --platform darwin
	$(BIN)/lint-imports

bench: bench-install
	$(BIN)/python -m tests.bench .venv-bench $(ROWS)

bench-scale: bench-install
	$(BIN)/python -m tests.bench.scale .venv-bench $(ROWS)

# slotd is installed beside the peers as a user would install it, not as an editable checkout.
bench-install: $(BIN)/.installed
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --upgrade pip cronstable supervisor .

$(BIN)/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
