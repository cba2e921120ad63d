# Each target makes its own virtual environment under .venvs/.
PYTHON ?= python3
BIN = .venvs/$@/bin
MANAGE = .venvs/demo/bin/python example_project/manage.py

.PHONY: demo serve test lint test-all bench

demo: .venvs/demo/ready
	$(MANAGE) migrate --verbosity 0
	$(MANAGE) fill_almanac
	$(MANAGE) build_sitemaps
	$(MANAGE) show /sitemap.xml

serve: demo
	$(MANAGE) make_login
	$(MANAGE) runserver localhost:8000

# make test ARGS="-m slow" runs the tests that this leaves out.
test: .venvs/test/ready
	$(BIN)/python -m pytest -q -n auto --dist worksteal -m "not slow" $(ARGS)

lint: .venvs/lint/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The slow tests, other packages and real servers. See .ci/run for what it needs.
test-all: .venvs/test-all/ready
	$(BIN)/tox run $(ARGS)

# Needs PostgreSQL, and about 2.5 GB of temporary disk.
bench: .venvs/bench/ready
	tests/services/with-servers.sh postgresql $(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.addons
	$(BIN)/python -m benchmarks.interfaces
	$(BIN)/python -m benchmarks.interfaces --groups large ceiling
	tests/services/with-servers.sh postgresql $(BIN)/python -m benchmarks.wagtail

.venvs/%/ready: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --editable . $(if $(filter demo,$*),,--group $*)
	touch $@
