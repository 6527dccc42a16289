PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

export MLFLOW_DISABLE_TELEMETRY := true
export MLFLOW_MODEL_CATALOG_URI :=
export HF_HUB_DISABLE_TELEMETRY := 1

ON = $(if $(SCHEDULER),--scheduler "$(SCHEDULER)")
REQUIRE_PYTHON = import sys; v = sys.version_info[:3]; (3, 11) <= v < (3, 15) and v != (3, 14, 1) or sys.exit( \
  "cogsmith needs Python 3.11 to 3.14, other than 3.14.1, and %s is %d.%d.%d. " % (sys.executable, *v) + \
  "Remove any .venv, and name another, as in: make run PYTHON=python3.13")

.PHONY: run sweep controls setup test ui bench

run: .venv/installed
	@$(BIN)/cogsmith run $(if $(PROFILE),--profile "$(PROFILE)") $(ON)
	@echo "Here, make ui does the same without activating .venv." >&2

sweep: .venv/installed
	@$(BIN)/cogsmith sweep $(if $(PROFILE),--profile "$(PROFILE)") $(if $(filter 1,$(TUNE)),--tune) $(ON)

controls: .venv/installed
	@$(BIN)/cogsmith run --profile controls $(ON)

setup: .venv/installed
	$(BIN)/cogsmith data fetch
	@echo "Now run: source $(BIN)/activate && dvc repro"

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(if $(filter 1,$(SLOW)),,-m "not slow")

ui: .venv/installed
	$(BIN)/cogsmith ui --port $(or $(PORT),5000)

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ONLY)

# torch goes first, so that a build which suits the machine is in place before anything asks for one.
.venv/installed: pyproject.toml constraints.txt
	@$(or $(wildcard $(BIN)/python),$(PYTHON)) -c '$(REQUIRE_PYTHON)'
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) --editable ".[dev]"
	@touch $@
