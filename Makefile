PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo test test-slurm gpu-check lint format reference install

demo: install
	snakemake
	@echo "The report is $(CURDIR)/results/report.html"

test: install
	pytest -n 2 --dist loadfile --no-loadscope-reorder

# Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
test-slurm: install
	pytest -m slurm

# Needs a GPU, and downloads nothing.
gpu-check: install
	SCANSHIFT_REAL_CARD=1 pytest tests/test_card.py
	python benchmarks/card.py --check --out gpu-check.json
	python benchmarks/networks.py --check

lint: install
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-logo
	snakefmt --check Snakefile workflow
	snakemake --lint
	snakemake --lint --configfile config/demo_calibration.yaml

format: install
	ruff check --fix-only .
	ruff format .
	snakefmt Snakefile workflow

reference: install
	python -m scanshift.study.reference

install: .venv/installed

.venv/installed: pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -c envs/constraints.txt -e '.[dev]'
	touch $@
