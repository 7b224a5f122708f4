PYTHON ?= python3
VENV ?= .venv
LOWEST ?= build/lowest
ARCHITECTURES ?= 90
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test guards lowest lint cuda wheel reference benchmark

demo: $(VENV)/has-product
	mkdir -p out
	$(BIN)/mime-warp run examples/funnel.toml -o out/funnel.usdc --preview out/funnel.gif

# A kernel that never returns ignores signals. The timeout ends its worker, and shows which test it was in.
test: $(VENV)/has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --max-worker-restart 0 \
		-o faulthandler_timeout=900 -o faulthandler_exit_on_timeout=true

# Every kernel is compiled again, with bounds checks and for CUDA's memory layout. Fused kernels only call those.
guards: $(VENV)/has-test
	MIME_WARP_CHECKED=1 $(BIN)/python -m pytest tests/guards --ignore tests/guards/test_fusing.py

# The tests, in an environment of their own that has each package at its lower bound.
lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest_versions.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/constraints.txt --editable '.[test]'
	$(LOWEST)/bin/python -m pytest

# mypy and import-linter do not follow setuptools' package-dir, so they are given a copy laid out as installed.
lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R mime_warp build/typed/
	cp -R kernels vocab assets examples build/typed/mime_warp/
	cd build/typed && PYTHONPATH=. $(abspath $(BIN))/lint-imports --no-cache ../../pyproject.toml
	cd build/typed && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --cache-dir ../mypy mime_warp

cuda: $(VENV)/has-product
	$(BIN)/python .ci/compile_cuda.py $(ARCHITECTURES)

# With FRESH=1, it installs the wheel and the git URL, with all that they need, into empty environments.
wheel: $(VENV)/has-product
	$(BIN)/python .ci/check_wheel.py $(if $(FRESH),--fresh)

reference: $(VENV)/has-product
	$(BIN)/python docs/write_reference.py docs/reference.md

benchmark: $(VENV)/has-test $(VENV)/has-benchmark
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("mime_warp needs Python 3.11 or later: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV) || (rm -rf $(VENV) && false)

$(VENV)/has-product: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
