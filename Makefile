PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin
TORCH := torch==2.13.0
PYTHONS ?= python3.11 python3.13
WHEELS ?= lazy-loader msgspec pywavelets
WHEELS_PYTHON ?= 3.12
UPLOAD := $(if $(DRY_RUN),@echo would run:)
# Modules are compiled when first imported, as most of those installed never are.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: data test speed experiments wheels release cards check-release publish

data: .venv/.core
	$(BIN)/crml generate --entries 100000

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto --maxprocesses 4
	$(BIN)/crml leaderboard --check

speed: .venv/.dev .venv-peers/.ready
	$(BIN)/python -m benchmarks.speed --peers $(PEERS)/python

experiments: .venv/.dev
	$(BIN)/python -m benchmarks.experiments.jdm
	$(BIN)/python -m benchmarks.experiments.lenet
	$(BIN)/python -m benchmarks.experiments.beyond
	$(BIN)/python -m benchmarks.experiments.recordings

# For benchmarks/baselines/offline.sh: what a Linux machine with PyTorch and the usual scientific packages lacks.
wheels: .venv/.core
	rm -rf dist/wheels
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist/wheels .
	$(BIN)/pip download --quiet --no-deps --only-binary :all: --python-version $(WHEELS_PYTHON) \
		--platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 --dest dist/wheels $(WHEELS)

release: .venv/.dev
	rm -rf dist/package
	$(BIN)/python -m build --outdir dist/package
	$(BIN)/twine check --strict dist/package/*
	$(BIN)/crml release --out dist/hub

cards: release
	for folder in dist/hub/*; do mkdir -p cards/datasets/$${folder##*/}; cp $$folder/README.md $$folder/*.png cards/datasets/$${folder##*/}; done

check-release: release
	$(BIN)/python -m tests.release_check $(PYTHONS)

ifneq ($(filter publish,$(MAKECMDGOALS)),)
ifeq ($(OWNER),)
$(error name your Hub account, as in: make publish OWNER=my-lab, with DRY_RUN=1 to upload nothing)
endif
endif

# A version on PyPI can never be replaced, so that comes last, and only from a clean tree that passes its tests.
publish: $(if $(DRY_RUN),,test) release
	$(if $(DRY_RUN),,git diff --stat --exit-code HEAD)
	$(UPLOAD) $(BIN)/hf upload $(OWNER)/crml-scenes dist/hub/crml-scenes . --repo-type dataset --delete '*.parquet'
	$(UPLOAD) $(BIN)/hf upload $(OWNER)/crml-radar dist/hub/crml-radar . --repo-type dataset --delete '*.parquet'
	$(UPLOAD) $(BIN)/twine upload --skip-existing dist/package/*

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/.dev: .venv/.core
	$(BIN)/pip install --quiet --no-compile $(TORCH) --editable '.[dev]'
	touch $@

# The peers' own requirements conflict, so they are listed by hand. torchaudio's libraries need CUDA, and go unused.
.venv-peers/.ready:
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/pip install --quiet $(TORCH) numpy scipy h5py matplotlib PyYAML tqdm opencv-python-headless numba \
		soundfile lightning importlib-resources PyWavelets ssqueezepy fcwt
	$(PEERS)/pip install --quiet --no-deps torchsig==2.2.0 sionna-no-rt==2.2.0 torchaudio
	rm -f .venv-peers/lib/*/site-packages/torchaudio/lib/*.so
	touch $@
