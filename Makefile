PYTHON ?= python3
BIN := .venv/bin
# Run from elsewhere, or pyenv would insist on the version that .python-version names for hosted platforms.
HOST_PYTHON := $(if $(findstring /,$(PYTHON)),,cd / && )$(PYTHON)
LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

# docs/reference/outside-agents.md names these versions.
AGENTS := opencode claude codex gemini
PACKAGE_opencode := opencode-ai@1.19.5
PACKAGE_claude := @agentclientprotocol/claude-agent-acp@0.117.1
PACKAGE_codex := @agentclientprotocol/codex-acp@2.14.1
PACKAGE_gemini := @google/gemini-cli@0.72.0

.PHONY: run up install quick test lint lowest upgrade agents chaos bench eval lock docs released

# A tour in a throwaway home.
run: .venv/.run-installed
	@exec $(BIN)/tareas up --demo

# The lasting service.
up: .venv/.run-installed
	@exec $(BIN)/tareas up $(if $(wildcard config.toml),--config config.toml)

install: .venv/.run-installed

# The tests that start no process, server or browser.
quick: .venv/.dev-installed
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -p tests.support.quick --numprocesses 2 --dist loadfile --quiet $(ARGS)

# More processes than two cores have, since many tests wait for leases and retries.
test: .venv/.dev-installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile -ra $(ARGS)

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. The main job, on the oldest version of each dependency that pyproject.toml allows.
lowest: .venv/.dev-installed
	uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable .
	uv pip install --quiet --python .venv/lowest --group dev
	.venv/lowest/bin/pytest -ra $(or $(ARGS),tests/test_main_job.py)

# Needs Node.js 22 or later. The four outside agents, each with an empty home and a scripted model.
agents: .venv/.dev-installed $(addprefix .tools/agents/,$(AGENTS))
	PYTEST_AGENTS="$(AGENTS)" $(BIN)/pytest -ra $(addprefix tests/outside_agents/,test_published.py thorough.py) $(ARGS)

.tools/agents/%: Makefile
	npm install --silent --no-audit --no-fund --prefix $@ $(PACKAGE_$*)
	@touch $@

# Needs the git history. Upgrades from each release's real program.
upgrade: .venv/.dev-installed
	$(BIN)/pytest -ra tests/upgrade/from_releases.py $(ARGS)

chaos: .venv/.dev-installed
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.dev-installed
	$(BIN)/python -m benchmarks $(ARGS)

# Seven jobs on the real model that TAREAS_MODEL names.
eval: .venv/.dev-installed
	@$(BIN)/python -m benchmarks.eval $(ARGS)

# Rewrites the parts of the manual that come from the code.
docs: .venv/.dev-installed
	$(BIN)/python -m tests.manual.generating

# At a release: adds what is new to the interface that later versions must keep.
released: .venv/.dev-installed
	$(BIN)/python -m tests.released

# Needs uv. Locked versions stay unless ARGS=--upgrade.
lock:
	$(LOCK) $(ARGS) pyproject.toml -o requirements/run.txt
	$(LOCK) $(ARGS) pyproject.toml --all-extras --group dev --constraints requirements/run.txt -o requirements/dev.txt

$(BIN)/pip:
	@$(HOST_PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Tareas needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12" >&2; exit 2; }
	@$(HOST_PYTHON) -m venv "$(CURDIR)/.venv"

.venv/.%-installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	@echo "Installing the locked dependencies into .venv. This takes a few minutes, once."
	@$(BIN)/pip install -qq --disable-pip-version-check --no-compile --no-deps --requirement $<
	@$(BIN)/pip install -qq --disable-pip-version-check --no-deps --editable .
	@# On every core, unlike pip. Like pip, it lets pass the files that packages ship for other Pythons.
	@$(BIN)/python -m compileall -qq -j 0 .venv/lib scheduler beat workers || true
	@touch $@ .venv/.run-installed
