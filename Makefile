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

# The tests start playtell many times, also where Python is told to keep no bytecode.
test:
	$(MAKE) --jobs 2 system lint
	$(BIN)/python -m compileall -q src
	PATH="$(abspath $(BIN)):$$PATH" pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

commands: $(INSTALLED)
	$(BIN)/python docs/generate_commands.py > docs/commands.md
