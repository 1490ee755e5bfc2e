PYTHON ?= python3
VENV ?= .venv
MARKS ?= not slow
BIN := $(abspath $(VENV))/bin
KERNELS := setup.py trainer/search/_kernels.pyx $(wildcard trainer/search/kernels/*)
WITH_DATA := "noisy.py --all-peers" readable.py accuracy.py tao.py bidt.py teacher.py missing.py rounding.py \
	scorecards.py reasons.py rates.py monotone.py speed.py frontier.py paper.py prediction.py \
	microcontrollers.py serving.py
WITHOUT_DATA := promises.py growth.py "reading.py reading large sampled" exports.py database.py

.PHONY: demo test lint bench clean
.PRECIOUS: $(VENV)/has-%

demo: $(VENV)/has-bitao
	$(BIN)/bitao demo

# The workers share the cores, so idle OpenMP and BLAS threads must not spin.
# In the files' own order, each engine starts once and the long builds do not come last.
test: $(VENV)/has-test
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 \
		$(BIN)/python -m pytest -n auto --dist loadgroup --no-loadscope-reorder -m "$(MARKS)" $(ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench
	@test -d "$(DATA)" || { echo "Usage: make bench DATA=FOLDER (docs/benchmarks.md lists the files)"; exit 2; }
	set -e; for name in $(WITH_DATA); do $(BIN)/python benchmarks/$$name --data "$(DATA)"; done
	set -e; for name in $(WITHOUT_DATA); do $(BIN)/python benchmarks/$$name; done

clean:
	rm -rf build dist $(VENV) trainer/search/*.so *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-bitao: pyproject.toml $(KERNELS) | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/has-%: pyproject.toml $(KERNELS) | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
