# The build is installed into dpreduce/ in this checkout, where both environments import it.
PYTHON ?= python$(file < .python-version)
CURRENT := .venv
PREVIOUS := .venv-previous
BIN := $(CURRENT)/bin

# DPC++ is only for the programs in C++ and the PTX build.
ifndef DPREDUCE_ICPX
TOOLCHAIN := .toolchain/.done
endif

.PHONY: demo test soak lint format bench example gpu-check gpu-loops driver-check ptx wheel build toolchain clean

demo: build
	$(BIN)/python -m dpreduce

PYTEST_current := $(CURRENT)/bin/python -m pytest -q
# Only the current environment has PyTorch, which takes 6 GB.
PYTEST_previous := $(PREVIOUS)/bin/python -m pytest -q -p no:cacheprovider --ignore tests/pytorch

# Most of the time goes into building kernels, which the tests of one file share.
IN_PARALLEL := --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The CPU driver keeps megabytes for each kernel that it has built, so the tests take two runs.
FIRST_HALF := tests/device/test_[a-o]*.py

test: build $(CURRENT)/.with-torch $(PREVIOUS)/.done $(TOOLCHAIN)
	rm -rf build/test-cache
	$(PYTEST_current) $(IN_PARALLEL) $(FIRST_HALF) $(ARGS)
	$(PYTEST_current) $(IN_PARALLEL) --ignore-glob '$(FIRST_HALF)' $(ARGS)
	$(PYTEST_previous) $(IN_PARALLEL) -m 'both_generations and not soak' $(ARGS)

# All that `make test` leaves out. For the sake of memory, each file gets a process of its own, and
# the random cases get three.
SOAK_current := $(PYTEST_current) -m soak
SOAK_previous := $(PYTEST_previous) -m 'soak or not both_generations'
SOAK_FILES := $(filter-out %/test_random_cases.py,$(wildcard tests/host/test_* tests/device/test_*))

soak: build $(CURRENT)/.with-torch $(PREVIOUS)/.done $(TOOLCHAIN)
	$(SOAK_current) tests/soak tests/cpp tests/pytorch $(ARGS)
	$(SOAK_previous) tests/soak $(ARGS)
	$(MAKE) --no-print-directory -j2 --output-sync=target soak-current soak-previous

# Status 5 means that a file has no such tests.
soak-%:
	for file in $(SOAK_FILES); do $(SOAK_$*) $$file $(ARGS) || [ $$? = 5 ] || exit 1; done
	for dtypes in 'not int' 'int and not uint' uint; do \
	  $(SOAK_$*) tests/device/test_random_cases.py -k "$$dtypes" $(ARGS) || exit 1; \
	done

CXX_FILES = $(shell find sycl_src dpreduce/_compile tools tests benchmarks examples -name '*.[ch]pp')

lint: $(CURRENT)/.with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: $(CURRENT)/.with-lint
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet
	@$(BIN)/clang-format -i $(CXX_FILES)

bench: build $(CURRENT)/.with-bench $(CURRENT)/.with-torch $(PREVIOUS)/.done $(TOOLCHAIN)
	$(BIN)/python -m benchmarks $(ARGS)

example: build $(CURRENT)/.with-torch
	$(BIN)/python -m examples.wav2vec2_first_layer $(ARGS)

gpu-check: build
	$(BIN)/python -m tools.gpu_check $(ARGS)

gpu-loops: build
	$(BIN)/python -m tools.gpu_loops $(ARGS)

# LAUNCHER is a command that goes in front of Python, to set up the driver.
driver-check: build $(PREVIOUS)/.done
	$(LAUNCHER) $(CURRENT)/bin/python -m tools.driver_check $(ARGS)
	$(LAUNCHER) $(PREVIOUS)/bin/python -m tools.driver_check $(ARGS)

ptx: build $(TOOLCHAIN)
	$(BIN)/python -m tools.build_ptx $(ARGS)

# The wheel is built from the sdist, which shows that the sdist is whole.
wheel: $(CURRENT)/.done
	rm -rf dist
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m build --no-isolation

build: build/dev/build.ninja
	$(BIN)/cmake --build build/dev
	rm -rf dpreduce/kernels dpreduce/include
	$(BIN)/cmake --install build/dev --prefix . >/dev/null

build/dev/build.ninja: $(CURRENT)/.done
	$(BIN)/cmake -S . -B build/dev -G Ninja -DCMAKE_BUILD_TYPE=Release \
	  -DCMAKE_MAKE_PROGRAM="$(CURDIR)/$(BIN)/ninja" -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" \
	  -Dpybind11_DIR="$$($(BIN)/python -m pybind11 --cmakedir)"
	touch $@

toolchain: .toolchain/.done

.toolchain/.done: tools/toolchain.py | $(CURRENT)/.with-toolchain
	$(BIN)/python -m tools.toolchain
	touch $@

$(CURRENT)/.done: GROUPS := current build test
$(PREVIOUS)/.done: GROUPS := previous test
$(CURRENT)/.done $(PREVIOUS)/.done: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q 'pip>=25.1'
	$(@D)/bin/python -m pip install -q $(GROUPS:%=--group %)
	touch $@

$(CURRENT)/.with-%: $(CURRENT)/.done
	$(BIN)/python -m pip install -q --group $*
	touch $@

clean:
	rm -rf build dist dpreduce/_runtime/*.so dpreduce/cmake dpreduce/include dpreduce/kernels
