PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

export MLFLOW_DISABLE_TELEMETRY := true
export MLFLOW_MODEL_CATALOG_URI :=
export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: run setup test ui bench

run: .venv/installed
	@$(BIN)/cogsmith run $(if $(PROFILE),--profile "$(PROFILE)")

setup: .venv/installed
	$(BIN)/cogsmith data fetch
	@echo "Now run: source $(BIN)/activate && dvc repro"

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(if $(filter 1,$(SLOW)),,-m "not slow")

ui: .venv/installed
	MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false $(BIN)/mlflow ui --host 127.0.0.1 --port $(or $(PORT),5000) \
		--workers 1 --backend-store-uri sqlite:///mlruns/mlflow.db

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ONLY)

# torch goes first, so that a build which suits the machine is in place before anything asks for one.
.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("cogsmith needs Python 3.11 or newer." if sys.version_info < (3, 11) else 0)'
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch==2.13.0
	$(PIP) --editable ".[dev]"
	@touch $@
