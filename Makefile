# A front end to CMake that first installs what is missing. docs/install.md lists the settings.

# Set on the command line alone: conda, for one, exports a BUILD of its own.
BUILD := build
CUDA := AUTO
MPI := AUTO
INSTALL := 1
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
# A regular expression for the tests that `make test` leaves out.
SKIP :=
# The versions that `make wheel` builds for; by default all.
PYTHONS :=
# A command that runs its arguments on an emulated GPU. It is used where the machine has no real one.
GPU_EMULATOR ?= $(abspath $(wildcard ../shared/softgpu/run))

options := -DSHOAL_CUDA=$(CUDA) -DSHOAL_MPI=$(MPI)
needs := build $(if $(filter OFF,$(MPI)),,mpi)
with_python := -DSHOAL_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(BUILD))/tools/bin/python

export INSTALL JOBS
export SHOAL_GPU_EMULATOR := $(GPU_EMULATOR)
MAKEFLAGS += --no-print-directory

.PHONY: all python run test test-python test-full bench bench-python bench-peers results lint format gpu-bundle wheel install clean
.NOTPARALLEL:

all:
	@scripts/dependencies.sh $(needs)
	@scripts/build.sh $(BUILD) shoal_cli $(options) $(CMAKE_FLAGS)

python:
	@scripts/dependencies.sh $(needs) python
	@scripts/python-tool.sh $(BUILD) python/requirements.txt
	@scripts/build.sh $(BUILD) shoal_python $(options) $(with_python) $(CMAKE_FLAGS)

run: all
	@scripts/demo.sh $(BUILD)/shoal

test:
	@scripts/dependencies.sh $(needs) test
	@scripts/build.sh $(BUILD) all $(options) -DSHOAL_TESTS=ON $(CMAKE_FLAGS)
	@scripts/test.sh $(BUILD) $(if $(SKIP),--exclude-regex '$(SKIP)')

test-python: python
	SHOAL_BUILD=$(BUILD) PYTHONPATH=$(abspath $(BUILD))/python $(BUILD)/tools/bin/pytest -q -rs tests/python

test-full: test test-python
	@scripts/dependencies.sh full
	@scripts/python-tool.sh $(BUILD) tests/full/requirements.txt
	SHOAL_BUILD=$(BUILD) PYTHONPATH=$(abspath $(BUILD))/python $(BUILD)/tools/bin/pytest -v -rs --durations=0 tests/full

bench:
	@scripts/dependencies.sh $(needs) test
	@scripts/build.sh $(BUILD) shoal_stages $(options) -DSHOAL_TESTS=ON $(CMAKE_FLAGS)
	$(BUILD)/shoal_stages

bench-python: python
	@scripts/dependencies.sh test
	@scripts/build.sh $(BUILD) shoal_batch_loop $(options) -DSHOAL_TESTS=ON $(CMAKE_FLAGS)
	PYTHONPATH=$(BUILD)/python $(BUILD)/tools/bin/python bench/python_overhead.py $(BUILD)/shoal_batch_loop

bench-peers: all
	@scripts/dependencies.sh python
	bench/peers/compare.py --shoal $(BUILD)/shoal --scratch $(BUILD)/peers --chart docs/media/peers.svg

results: all
	bench/results.py --build $(BUILD) --write docs/results.md device=cpu

lint:
	@scripts/dependencies.sh $(needs) python test lint
	@scripts/python-tool.sh $(BUILD) scripts/lint-requirements.txt
	@scripts/python-tool.sh $(BUILD) python/requirements.txt
	@scripts/build.sh $(BUILD) '' $(options) -DSHOAL_TESTS=ON $(with_python) $(CMAKE_FLAGS)
	@scripts/lint.sh $(BUILD)

format:
	@scripts/dependencies.sh lint
	@scripts/python-tool.sh $(BUILD) scripts/lint-requirements.txt
	@scripts/lint.sh $(BUILD) --fix-format

gpu-bundle:
	@scripts/dependencies.sh build test
	@scripts/build.sh $(BUILD)/release all -DSHOAL_CUDA=ON -DSHOAL_MPI=OFF -DSHOAL_ALL_GPUS=ON -DSHOAL_TESTS=ON $(CMAKE_FLAGS)
	@scripts/gpu-bundle.sh $(BUILD)/release $(BUILD)/gpu-bundle

wheel:
	@scripts/dependencies.sh venv
	@scripts/python-tool.sh $(BUILD) scripts/wheel/requirements.txt
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(BUILD)/tools/bin/python scripts/wheel/make_wheels.py $(BUILD)/manylinux dist $(PYTHONS)

install: all
	cmake --install $(BUILD) $(if $(PREFIX),--prefix $(PREFIX))

clean:
	rm -rf $(BUILD)
