# Every target sets up what it needs in .venv. Only Python 3.11 or newer has to be there.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --compile-bytecode --python $(BIN)/python

# The benchmark times other codes too, in an environment of their own, if their list is there.
PEERS_LIST := "$${PHOTOZ_SHARED:-../shared}/bench/peers-requirements.txt"
PEERS := $(shell test -f $(PEERS_LIST) && echo .venv/peers)

.PHONY: pipeline lint test test-cluster accuracy benchmark atlas docs

# The example, into output/. With TARGET=..., and perhaps TRAIN=... and FILTERS=..., your own files,
# into output/yours/, so that neither run replaces the other's results or leaves its own among them.
pipeline: .venv/ready
ifeq ($(TRAIN)$(TARGET),)
	$(BIN)/photoz run pipelines/example.toml
else
	$(BIN)/photoz init $${TRAIN:+"$$TRAIN"} "$${TARGET:?give TARGET too}" $${FILTERS:+--filters "$$FILTERS"} \
		-o output/yours/photoz.toml --force
	$(BIN)/photoz run output/yours/photoz.toml
endif

lint: .venv/ready-test
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The kernels check no bounds and suit this processor. Their tests run again with neither of those.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
test: lint
	$(PYTEST)
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=.venv/checked-kernels $(PYTEST) -m kernels

test-cluster: .venv/ready-test
	PYTHON=$(BIN)/python tests/cluster/slurm.sh

accuracy: .venv/ready-test
	$(BIN)/python tests/benchmarks/accuracy.py $(ARGS)

benchmark: .venv/ready-test $(PEERS:=/ready)
	$(BIN)/python tests/benchmarks/speed.py $(PEERS:%=--peers %) $(ARGS)

# Refits photoz/atlas/atlas.npz. ARGS="--without NAME -o FILE" leaves a catalogue out.
atlas: .venv/ready
	$(BIN)/python tools/fit_atlas.py $(ARGS)

docs: .venv/ready-docs
	$(BIN)/mkdocs build --strict

# uv installs and byte-compiles several times faster than pip.
$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/ready: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q photoz
	touch $@

.venv/ready-test: .venv/ready
	$(INSTALL) --editable ".[cluster,rail]" --group test
	touch $@

.venv/ready-docs: .venv/ready
	$(INSTALL) --group docs
	touch $@

.venv/peers/ready: | $(BIN)/uv
	$(PYTHON) -m venv .venv/peers
	$(BIN)/uv pip install --quiet --python .venv/peers --requirements $(PEERS_LIST)
	touch $@
