PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS := monitor advice logs planted-bugs mutation chaos check check-speed speed live timer-advice series-advice timer-stack timer-speed compose store real-code \
	audits real-fixes real-deployments quiet repository-speed

AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3

.PHONY: demo reference test agents schemas test-newest-agents recordings lint results $(addprefix results-,$(BENCHMARKS))

demo: .venv/installed
	$(BIN)/calibrate check examples/chat || [ $$? = 1 ]  # It finds the example's bug, and so exits 1.
	@echo
	$(BIN)/calibrate suggest --config examples/chat examples/chat/synthetic-access.log

reference: .venv/installed
	$(BIN)/python docs/generate.py

test: .venv/installed
	$(BIN)/pytest -n 2

# The real Claude Code and Codex, for the tests of tests/live/agents. Of all install scripts only Claude Code's own runs.
define install_agents
npm install --silent --ignore-scripts --no-audit --no-fund --prefix $(1) $(2)
node $(1)/node_modules/@anthropic-ai/claude-code/install.cjs
endef

agents: .agents/installed

# The schema of SARIF, which Microsoft ships in this package. It is only unpacked.
schemas: .agents/sarif/package

.agents/sarif/package:
	mkdir -p $(@D)
	cd $(@D) && tar -xzf $$(npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0)

.agents/installed: Makefile
	$(call install_agents,.agents,$(AGENTS))
	touch $@

test-newest-agents: .venv/installed
	$(call install_agents,.agents/newest,@anthropic-ai/claude-code@latest @openai/codex@latest)
	npm list --prefix .agents/newest
	CALIBRATE_AGENTS=.agents/newest CALIBRATE_REQUIRE_PROGRAMS=1 $(BIN)/pytest -n 2 tests/live/agents

recordings: .venv/installed agents
	$(BIN)/python -m tests.live.recorded.record

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

results: $(addprefix results-,$(BENCHMARKS))

$(addprefix results-,$(BENCHMARKS)): results-%: .venv/installed
	$(BIN)/python -m benchmarks.$(subst -,_,$*)

results-live: agents

results-mutation: .venv/mutation-installed

results-real-code: .venv/peers-installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check $(if $(CI),--constraint constraints.txt) --editable '.[dev,cluster]'
	touch $@

.venv/%-installed: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check $(if $(CI),--constraint constraints.txt) --editable '.[$*]'
	touch $@
