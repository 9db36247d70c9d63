PYTHON ?= python3
BIN := .venv/bin

.PHONY: test demo lint bench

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

# slotd is installed beside the peers as a user would install it, not as an editable checkout.
bench: $(BIN)/.installed
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --upgrade pip cronstable supervisor .
	$(BIN)/python -m tests.bench .venv-bench $(ROWS)

$(BIN)/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
