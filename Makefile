PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS := monitor advice logs planted-bugs mutation chaos check speed live timer-advice timer-stack timer-speed compose store

.PHONY: demo test lint results $(addprefix results-,$(BENCHMARKS))

demo: .venv/installed
	$(BIN)/calibrate suggest examples/synthetic-checkins.csv

test: .venv/installed
	$(BIN)/pytest -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

results: $(addprefix results-,$(BENCHMARKS))

$(addprefix results-,$(BENCHMARKS)): results-%: .venv/installed
	$(BIN)/python -m benchmarks.$(subst -,_,$*)

results-mutation: .venv/mutation-installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check $(if $(CI),--constraint constraints.txt) --editable '.[dev,cluster]'
	touch $@

.venv/mutation-installed: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check $(if $(CI),--constraint constraints.txt) --editable '.[mutation]'
	touch $@
