# The build is installed into dpreduce/ in this checkout, where both environments import it.
PYTHON ?= python3
CURRENT := .venv
PREVIOUS := .venv-previous
BIN := $(CURRENT)/bin

ifndef DPREDUCE_ICPX
TOOLCHAIN := .toolchain/.done
export DPREDUCE_ICPX := $(CURDIR)/.toolchain/bin/icpx
endif

.PHONY: demo test soak lint format bench example gpu-check gpu-loops ptx wheel build toolchain clean

demo: build
	$(BIN)/python -m dpreduce

# Several processes, two at a time: the CPU driver keeps megabytes for each kernel that it has built.
TESTS_kernels := tests/test_reduction_kernels.py
TESTS_reductions := $(filter-out $(TESTS_kernels),$(wildcard tests/test_reduction_*.py))
TESTS_custom := $(wildcard tests/test_custom_*.py)
TESTS_norms := $(wildcard tests/test_group_norm_*.py) tests/test_gpu_plans.py
TESTS_others := $(filter-out tests/test_reduction_% $(TESTS_custom) $(TESTS_norms),$(wildcard tests/test_*.py))
TESTS_cpp := tests/cpp
PARTS := current-custom current-kernels previous-kernels \
  $(foreach part,others reductions norms,current-$(part) previous-$(part)) previous-custom current-cpp

test: build $(PREVIOUS)/.done
	rm -rf build/test-cache
	$(MAKE) --no-print-directory -j2 --output-sync=target $(PARTS:%=test-%)

test-current-%:
	$(CURRENT)/bin/python -m pytest -q $(TESTS_$*)

# Plans for GPUs and the meaning of traced expressions do not depend on the generation.
SAME_IN_BOTH := gpu or Iris or A770 or B580 or 1100 or custom_expressions or every_family

test-previous-%:
	$(PREVIOUS)/bin/python -m pytest -q -p no:cacheprovider -k 'not ($(SAME_IN_BOTH))' $(TESTS_$*)

# The random cases come in three parts, as together their kernels would take 20 GB.
SOAK_signed := thousand and int and not uint
SOAK_unsigned := thousand and uint
SOAK_floating := thousand and not int
SOAK_vast := not thousand
SOAK_PARTS := $(foreach part,floating signed unsigned,soak-current-$(part) soak-previous-$(part))

soak: build $(PREVIOUS)/.done
	$(MAKE) --no-print-directory soak-current-vast soak-previous-vast
	$(MAKE) --no-print-directory -j2 --output-sync=target $(SOAK_PARTS)

soak-current-%:
	$(CURRENT)/bin/python -m pytest -q -m soak -k '$(SOAK_$*)' --ignore tests/cpp

soak-previous-%:
	$(PREVIOUS)/bin/python -m pytest -q -p no:cacheprovider -m soak -k '$(SOAK_$*)' --ignore tests/cpp

CXX_FILES = $(shell find sycl_src tests benchmarks examples -name '*.[ch]pp')

lint: $(CURRENT)/.with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)

format: $(CURRENT)/.with-lint
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet
	$(BIN)/clang-format -i $(CXX_FILES)

bench: build $(CURRENT)/.with-bench $(PREVIOUS)/.done
	$(BIN)/python -m benchmarks $(ARGS)

example: build $(CURRENT)/.with-example
	$(BIN)/python -m examples.wav2vec2_first_layer $(ARGS)

gpu-check: build
	$(BIN)/python -m tools.gpu_check $(ARGS)

gpu-loops: build
	$(BIN)/python -m tools.gpu_loops $(ARGS)

ptx: build
	$(BIN)/python -m tools.build_ptx $(ARGS)

# The wheel is built from the sdist, which shows that the sdist is whole.
wheel: $(CURRENT)/.done $(TOOLCHAIN)
	rm -rf dist
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m build --no-isolation

build: build/dev/build.ninja $(TOOLCHAIN)
	$(BIN)/cmake --build build/dev
	rm -rf dpreduce/kernels dpreduce/include
	$(BIN)/cmake --install build/dev --prefix . >/dev/null

build/dev/build.ninja: $(CURRENT)/.done
	$(BIN)/cmake -S . -B build/dev -G Ninja -DCMAKE_BUILD_TYPE=Release \
	  -DCMAKE_MAKE_PROGRAM="$(CURDIR)/$(BIN)/ninja" -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" \
	  -Dpybind11_DIR="$$($(BIN)/python -m pybind11 --cmakedir)"
	touch $@

toolchain: .toolchain/.done

.toolchain/.done: dpreduce/_toolchain.py | $(CURRENT)/.done
	$(BIN)/python dpreduce/_toolchain.py .toolchain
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
	rm -rf build dist dpreduce/*.so dpreduce/cmake dpreduce/include dpreduce/kernels
