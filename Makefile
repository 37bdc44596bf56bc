PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable

.PHONY: reports test lint export lab docs bench results article scorecard baseline

reports: .venv/.installed  ## every table and figure: synthetic data, quick profile
	$(BIN)/tobrep reproduce

test: .venv/.installed  ## every notebook's examples and tests/; fails if the export is stale
	$(BIN)/pytest --quiet --numprocesses 2

lint: .venv/.installed
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

export: .venv/.installed  ## nbs/ to tobrep/, less the execution counts and kernel metadata that JupyterLab saves
	$(BIN)/ruff format .
	$(BIN)/nbdev-clean
	$(BIN)/nbdev-clean --fname reports/notebooks
	$(BIN)/nbdev-export

lab: .venv/.installed
	$(INSTALL) ".[lab]"
	$(BIN)/jupyter lab nbs/index.ipynb --ServerApp.root_dir=.

docs: .venv/.installed  ## the notebooks as a site, in _docs/
	@command -v quarto > /dev/null || { \
	  echo "The site needs Quarto. Install it from https://quarto.org/docs/get-started/"; \
	  echo "or with: conda install -c conda-forge quarto"; exit 1; }
	PATH="$(CURDIR)/$(BIN):$$PATH" nbdev-docs

bench: .venv/.installed  ## ours against the peers; keep the machine idle
	$(INSTALL) ".[bench]"
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/million.py
	$(BIN)/python benchmarks/commands.py
	$(MAKE) article

results: .venv/.installed  ## the committed results: the full profile on both data sources
	$(BIN)/tobrep reproduce --profile full --data synthetic --out reports/synthetic
	$(BIN)/tobrep reproduce --profile full --data public --out reports/public
	$(MAKE) article

article: .venv/.installed  ## reports/README.md, its Chinese and offline versions, and the READMEs' figures
	mkdir -p .cache
	PATH="$(CURDIR)/$(BIN):$$PATH" papermill reports/notebooks/article.ipynb .cache/article.ipynb --log-output

scorecard: .venv/.installed  ## reports/scorecard.md: fit beside the baselines on every public set
	$(BIN)/python -c "from tobrep.scorecard import write_scorecard; write_scorecard()"
	$(MAKE) article

baseline: .venv/.installed  ## what CI compares with; say in the commit why a metric moved
	for data in synthetic public; do \
	  $(BIN)/tobrep reproduce --data $$data --out .cache/baseline/$$data || exit; \
	done
	cd .cache/baseline && for file in */*/metrics.json */*/claims.csv; do \
	  mkdir -p ../../reports/baseline/$${file%/*} && cp $$file ../../reports/baseline/$$file; \
	done

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) ".[dev]"
	touch $@
