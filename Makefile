PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
EXPERIMENTS = $(filter-out %/demo.py %/reporting.py,$(wildcard experiments/*.py))

.PHONY: demo test lint bench bench-peers docs experiments gallery

demo: $(VENV)/.has-base
	$(BIN)/python experiments/demo.py

test: $(VENV)/.has-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist loadfile

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.has-bench
	for script in learning tiles agents sizes sweeps planning interfaces; do \
		$(BIN)/python benchmarks/$$script.py || exit 1; \
	done
	$(MAKE) bench-peers VENV=$(VENV)-peers

# rejax holds JAX back, so it gets an environment of its own.
bench-peers: $(VENV)/.has-peers
	$(BIN)/python benchmarks/rollouts.py
	$(BIN)/python benchmarks/ppo.py
	$(BIN)/python benchmarks/dqn.py

docs: $(VENV)/.has-test
	PYTHONUTF8=1 $(BIN)/python docs/reference.py > docs/api.md

experiments: $(VENV)/.has-experiments
	@failed=; for script in $(EXPERIMENTS); do \
		echo "== $$script"; $(BIN)/python $$script || failed="$$failed $$script"; \
	done; test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

gallery: experiments
	cp $(subst docs/gallery,results,$(wildcard docs/gallery/*.png)) docs/gallery/

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@
