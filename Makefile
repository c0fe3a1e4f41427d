# Each target does its own set-up, in a virtual environment below this directory.
PYTHON ?= python3
# JAX needs Python 3.12 or later. Without pyenv, the variable does nothing.
JAX_PYTHON ?= PYENV_VERSION=3.13 $(PYTHON)
VENV := .venv
BIN := $(VENV)/bin
TENSORFLOW := .venv-tensorflow
PROFILES ?= examples/logs
PROGRAM ?=

.PHONY: demo test lint docs golden protos test-wheel test-install test-browser test-cluster test-s3 test-tensorflow test-jax test-no-gpu test-compatibility fuzz fixtures bench clean

demo: $(VENV)/.installed
	$(BIN)/tfarrow convert examples/logs -o build/demo
	$(BIN)/tfarrow summary build/demo --run keras

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: $(VENV)/.installed
	$(BIN)/python scripts/write_reference.py
	$(BIN)/python scripts/write_samples.py

golden: $(VENV)/.test
	PYTHONPATH=tests $(BIN)/python -m support.golden

protos: $(VENV)/.test
	$(BIN)/python scripts/compile_protos.py

test-wheel: $(VENV)/.test
	$(BIN)/pytest -q -m install -k wheel

test-install: $(VENV)/.test
	$(BIN)/pytest -q -m install

test-browser: $(VENV)/.test-browser
	sh tests/support/install_browser.sh $(VENV)
	$(BIN)/pytest -q -m browser

test-cluster: $(VENV)/.test-cluster
	sh tests/support/install_java.sh $(VENV)
	$(BIN)/pytest -q -m cluster

test-s3: $(VENV)/.test-s3
	sh tests/support/install_s3_server.sh $(VENV)
	$(BIN)/pytest -q -m s3

test-tensorflow: $(TENSORFLOW)/.installed
	$(TENSORFLOW)/bin/pip install -q . pytest
	$(TENSORFLOW)/bin/pytest -q --noconftest -m tensorflow tests/project/test_beside_tensorflow.py

test-jax: .venv-jax/.installed
	.venv-jax/bin/pip install -q . pytest
	.venv-jax/bin/pytest -q --noconftest -m jax tests/project/test_beside_jax.py

test-no-gpu: .venv-cuda/.installed
	.venv-cuda/bin/pip install -q . pytest
	.venv-cuda/bin/pytest -q --noconftest -m jax tests/project/test_without_a_gpu.py

test-compatibility:
	sh tests/compatibility/run.sh

fuzz:
	sh tests/fuzz/run.sh

fixtures: $(TENSORFLOW)/.installed .venv-jax/.installed .venv-cuda/.installed
	$(TENSORFLOW)/bin/python scripts/record_profiles.py tensorflow
	$(TENSORFLOW)/bin/python scripts/list_op_types.py
	$(TENSORFLOW)/bin/python scripts/record_models.py keras
	.venv-jax/bin/python scripts/record_profiles.py jax
	.venv-jax/bin/python scripts/record_models.py flax
	.venv-jax/bin/python scripts/record_models.py sharded
	$(TENSORFLOW)/bin/python scripts/record_examples.py keras
	.venv-jax/bin/python scripts/record_examples.py flax
	.venv-jax/bin/python scripts/record_examples.py flax_wider
	.venv-jax/bin/python scripts/record_examples.py sweep
	.venv-jax/bin/python scripts/record_examples.py nightly
	.venv-cuda/bin/python scripts/record_dumps.py

bench: $(VENV)/.bench
	for name in events graphs jobs decoder traces answers many_runs query_speed; do \
		$(BIN)/python benchmarks/$$name.py $(PROFILES) || exit; \
	done
	$(BIN)/python benchmarks/jobs.py $(PROFILES) --megabytes 300
	$(BIN)/python benchmarks/report.py
	$(BIN)/python benchmarks/sweep.py
	$(BIN)/python benchmarks/commits.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/hosts.py examples/logs/flax/plugins/profile/capture/host.xplane.pb
	$(if $(PROGRAM),$(BIN)/python benchmarks/programs.py $(PROGRAM))

clean:
	rm -rf .venv* build dist *.egg-info tfarrow/*/*.so tfarrow/readers/xspace/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml setup.py $(wildcard tfarrow/*/*.pyx tfarrow/wire/walk.p* tfarrow/readers/xspace/sweep.p*) | $(BIN)/python
	$(BIN)/pip install -q --disable-pip-version-check -e .
	touch $@

EXTRAS := test test-browser test-cluster test-s3 lint bench
$(EXTRAS:%=$(VENV)/.%): $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install -q --disable-pip-version-check -e '.[$*]'
	touch $@

$(TENSORFLOW)/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q tensorflow tensorboard
	touch $@

.venv-jax/.installed:
	$(JAX_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q 'jax>=0.12' flax optax equinox
	touch $@

.venv-cuda/.installed:
	$(JAX_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q 'jax[cuda13]>=0.12' flax optax
	touch $@
