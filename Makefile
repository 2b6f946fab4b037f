PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint bench commands system

$(INSTALLED): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: $(INSTALLED)
	$(BIN)/playtell demo

# The tests drive a real browser and a real database.
system:
	.ci/system-packages

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: system lint
	PATH="$(abspath $(BIN)):$$PATH" pytest --numprocesses 3 --dist loadfile

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

commands: $(INSTALLED)
	$(BIN)/python docs/generate_commands.py > docs/commands.md
