# `make` builds, `make demo` shows it working, and `make test` checks everything. `make help` prints
# the lines that start with two hashes.

CARGO ?= cargo
CFLAGS ?= -O2
CXXFLAGS ?= -O2
STRICT := -std=c11 -Wall -Wextra -Wpedantic -Werror
ifeq ($(shell uname -s),Darwin)
LIBRARY := build/lib/libtgrt.dylib
SONAME := libtgrt.1.dylib
RPATH := -Wl,-rpath,@loader_path/../lib
else
LIBRARY := build/lib/libtgrt.so
SONAME := libtgrt.so.1
RPATH := -Wl,-rpath,'$$ORIGIN/../lib'
endif
LIBRARY_FLAGS := -Lbuild/lib $(RPATH)
LINK := $(LIBRARY_FLAGS) -ltgrt -lm
RELEASE := $(or $(CARGO_TARGET_DIR),target)/release

RUST_SOURCES := Cargo.toml Cargo.lock build.rs $(shell find src cli -type f)
SIM_SOURCES := $(wildcard sim/Cargo.* sim/*/Cargo.toml sim/*/build.rs) $(shell find sim/*/src -type f)
EXAMPLES := $(addprefix build/examples/,$(filter-out bundles CMakeLists,$(basename $(notdir $(wildcard examples_c/*)))))
# The C++ examples are built only where there is a C++ compiler.
ifeq ($(shell $(CXX) -std=c++17 -x c++ -include optional -E /dev/null >/dev/null 2>&1 && echo yes),)
EXAMPLES := $(filter-out $(patsubst examples_c/%.cpp,build/examples/%,$(wildcard examples_c/*.cpp)),$(EXAMPLES))
endif
EMBEDDED := $(patsubst examples_c/%.c,build/gen/%.inc,$(subst /kernels/,/,$(wildcard examples_c/*/kernels/*.c)))
EMBEDDED += $(patsubst examples_c/%,build/gen/%.inc,$(subst /kernels/,/,$(wildcard examples_c/*/kernels/*.cl)))
BENCHES := $(patsubst benches/%.c,build/bench/%,$(wildcard benches/*.c))

MODEL ?= build/models/gpt2
ifeq ($(MAKECMDGOALS),llama)
PROMPT ?= What is a compiler? Answer in two sentences.
TOKENS ?= 256
endif
PROMPT ?= The best way to run a kernel is
TOKENS ?= 64

.PHONY: all sim demo gpt2 header setup env lint test test-aarch64 test-windows gpu-kit test-gpu bench clean
.PHONY: fuzz install uninstall dist abi resnet18-bundle gpt2-bundle
.PHONY: walk soak bench-docs help check reference ggml-backend llama test-llama
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

## all: Build the library, the tool and the examples
all: $(LIBRARY) $(EXAMPLES)

KERNELS_DIR := kernels
KERNELS_OUT := build/kernels
# A copy of the checkout that has only built files can still run them.
-include kernels/kernels.mk

## help: List the targets
help:
	@awk -F ': ' '/^## / { printf "%-16s %s\n", substr($$1, 4), $$2 }' Makefile

## demo: Build, and run a kernel on every device
demo: build/examples/demo build/examples/everywhere
	@scripts/fetch-compiler.sh
	@build/examples/demo
	@printf '\nOne OpenCL C source on every device:\n'
	@build/examples/everywhere

## llama: Build llama.cpp and the backend, and have SmolLM2 answer PROMPT=TEXT
llama: $(LIBRARY)
	@scripts/llama-demo.sh

## ggml-backend: Build llama.cpp's backend, for the pinned source or for LLAMA_CPP=DIR
ggml-backend: $(LIBRARY)
	@scripts/ggml-backend.sh

## gpt2: Download GPT-2, and generate text with it from C
gpt2: build/examples/gpt2
	@scripts/fetch-model.sh gpt2 "$$MODEL"
	@$< "$$MODEL" --prompt "$$PROMPT" --tokens "$$TOKENS"

## gpt2-bundle: The same, from a bundle that tinygrad exports
gpt2-bundle: build/runners/gpt2 build/bundles/gpt2/model.tgrt
	@$< build/bundles/gpt2 --prompt "$$PROMPT" --tokens "$$TOKENS"

## resnet18-bundle: Export ResNet-18, and classify PHOTO=FILE
resnet18-bundle: build/runners/resnet18 build/bundles/resnet18.tgrt
	@if [ -z "$$PHOTO" ]; then echo "Built. Add PHOTO=FILE to classify a photo."; \
	else $^ "$$PHOTO" $${LABELS:+"$$LABELS"}; fi

# These are passed unexpanded through the environment, so that neither make nor the shell interprets
# the user's text.
gpt2 gpt2-bundle llama: export override PROMPT := $(value PROMPT)
ggml-backend: export override LLAMA_CPP := $(value LLAMA_CPP)
resnet18-bundle: export override PHOTO := $(value PHOTO)
resnet18-bundle: export override LABELS := $(value LABELS)
export MODEL TOKENS

## sim: Build the stand-in (simulated) CUDA, HIP and FastRPC drivers
sim: build/sim/libcuda.so.1 build/sim/libamdhip64.so build/sim/libfastrpc.so
sim: $(if $(shell command -v ld.lld-19 >/dev/null && command -v clang-19),build/sim/fastrpc_shell_3)

## header: Regenerate include/tgrt.h and docs/reference/c-api.md
header:
	TGRT_WRITE_HEADER=1 $(CARGO) test --test header
	@$(MAKE) --no-print-directory reference

## reference: Regenerate docs/reference/c-api.md from include/tgrt.h
reference:
	python3 scripts/reference.py > docs/reference/c-api.md

## abi: Add new declarations to the ABI baseline; refuses any other change
abi: $(LIBRARY)
	@python3 scripts/abi.py record

# PREFIX, LIBDIR and DESTDIR reach the script through the environment.
## install: Install under PREFIX
## uninstall: Remove that installation
install: $(LIBRARY)
install uninstall:
	@scripts/install.sh $@

# SYSTEMS, PROFILE and DISTDIR reach the script through the environment.
## dist: Make an archive and a wheel for every system in build/dist
dist:
	@scripts/dist.sh

## setup: Install what the tests need
setup:
	@scripts/setup.sh
	@$(MAKE) --no-print-directory --silent sim

## env: Print the shell exports that make every test device available
env:
	@scripts/env.sh

## lint: Run the formatters, linters and type checks
lint:
	@scripts/lint.sh

## check: Run the lint and the CPU's tests, with no release build
check: setup
	@scripts/check.sh

# Installing mostly waits for the network, so the pipeline builds the library meanwhile. If that
# fails, the script builds it again and reports the errors.
## test: Run every check, on every device
test:
	@$(MAKE) $(LIBRARY) >/dev/null 2>&1 | $(MAKE) --no-print-directory setup
	@scripts/test.sh

# ONLY and DURATION reach the script through the environment.
## fuzz: Fuzz the readers of files
fuzz:
	@scripts/fuzz.sh

## test-aarch64: Test the CPU on aarch64, under qemu
test-aarch64: setup
	@scripts/test-aarch64.sh

## test-windows: Run all the Windows tests, under Wine
test-windows: setup
	@scripts/test-windows.sh --full

# SUITES holds the program's arguments, such as `piglit -d CPU -n 50`.
.PHONY: test-suites
## test-suites: Run all of piglit's OpenCL programs, and ggml's and hashcat's kernels
test-suites: setup $(LIBRARY)
	@scripts/setup.sh suites
	@eval "$$(scripts/env.sh)"; PYTHONPATH=python build/tools/venv/bin/python tests/suites/run_suites.py $(SUITES)

# LLAMA_TESTS holds pytest's arguments, such as `-k perplexity`.
## test-llama: Run all the tests of the llama.cpp backend
test-llama: setup $(LIBRARY)
	@scripts/llama-build.sh llama-bench llama-completion llama-perplexity llama-quantize
	@LLAMA_FULL=1 build/tools/venv/bin/pytest --verbose -rs tests/llama $(LLAMA_TESTS)

# WALK holds the program's arguments, such as `-s 2 CL`.
## walk: Make a million random API calls from eight threads
walk:
	@scripts/walk.sh $(WALK)

# SOAK holds the program's arguments, such as `-t 60 CPU`. malloc's per-thread cache is turned off,
# because it would be counted as memory in use.
## soak: Check for leaks and non-linear costs during ten minutes of mixed work
soak: export GLIBC_TUNABLES := glibc.malloc.tcache_count=0
soak: build/tests/soak
	@eval "$$(scripts/env.sh)"; $< linear $(SOAK); linear=$$?; $< flat $(SOAK) && exit $$linear

# `make test` runs only a sample of these. They mostly wait, so all devices are tested at once.
.PHONY: faults
## faults: Fail each system call and driver call in turn
faults: setup
	FAULTS_SEED=0 $(CARGO) test --locked --test robustness fault_injection:: -- --test-threads 10

## gpu-kit: Gather the tests for a machine with a GPU
gpu-kit: $(LIBRARY) build/tests/conformance build/tests/real_gpus build/bench/gpu
	@scripts/gpu-kit.sh build/gpu-kit $(filter-out $(LIBRARY),$^)

# This builds nothing, since the GPU's machine may have no compiler. Run `make gpu-kit` first.
## test-gpu: Run that kit on each real GPU
test-gpu:
	@scripts/test-gpu.sh build/gpu-kit

## bench: Benchmark libtgrt against comparable libraries
bench: all sim
	@scripts/setup.sh bench
	@$(MAKE) --no-print-directory --silent $(BENCHES)
	@build/tools/venv/bin/python benches/run.py $(ONLY)

## bench-docs: Put the last results into the README and docs/reference/performance.md
bench-docs:
	@build/tools/venv/bin/python benches/publish.py

## clean: Remove what was built, and keep installed tools and models
clean:
	rm -rf build/bin build/sim build/examples build/gen build/lib build/bench build/kernels build/ggml
	rm -rf build/dist build/windows build/tests build/gpu-kit build/runners build/bundles
	$(CARGO) clean
	$(CARGO) clean --manifest-path sim/Cargo.toml

# `install` replaces the file rather than rewriting it, since a running program may have it mapped.
$(LIBRARY): $(RUST_SOURCES)
	$(CARGO) build --release --locked
	@mkdir -p build/lib build/bin
	install $(RELEASE)/tgrt build/bin/tgrt
	install $(RELEASE)/$(@F) build/lib/$(SONAME)
	ln -sf $(SONAME) $@

build/sim/libcuda.so.1: DRIVER := cuda
build/sim/libamdhip64.so: DRIVER := hip
build/sim/libcuda.so.1 build/sim/libamdhip64.so: $(SIM_SOURCES)
	$(CARGO) build --locked --manifest-path sim/Cargo.toml --package tgrt-sim-$(DRIVER)
	install -D $(or $(CARGO_TARGET_DIR),sim/target)/debug/libtgrt_sim_$(DRIVER).so $@

build/sim/libfastrpc.so: $(wildcard sim/fastrpc/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(STRICT) -O1 -g -D_GNU_SOURCE -U_FORTIFY_SOURCE -shared -fPIC -fvisibility=hidden \
		$(filter %.c,$^) -o $@ -pthread -ldl

build/sim/fastrpc_shell_3: sim/fastrpc/shell/shell.c $(wildcard sim/fastrpc/*.h)
	@mkdir -p $(@D)
	clang-19 $(STRICT) --target=hexagon -mcpu=hexagonv65 -O2 -ffreestanding -nostdlib -static \
		-fuse-ld=lld $< -o $@

build/examples/%: examples_c/%.c include/tgrt.h $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(STRICT) $(CFLAGS) -Iinclude $< -o $@ $(LINK)

build/examples/dlopen: LINK := -ldl $(RPATH)
build/examples/%: examples_c/%.cpp $(wildcard include/*.h* include/tgrt/*) $(LIBRARY)
	@mkdir -p $(@D)
	$(CXX) $(subst c11,c++17,$(STRICT)) $(CXXFLAGS) -Iinclude $< -o $@ $(LINK)

build/examples/gpt2: $(KERNELS_LIBRARY)
build/examples/%: $$(wildcard examples_c/%/*.*) $(EMBEDDED) include/tgrt.h $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(STRICT) $(CFLAGS) -Iinclude -Ikernels -Ibuild/gen $(filter %.c,$^) $(filter %.a,$^) \
		-o $@ $(LINK)

GPT2_TEXT := clock device fail json main merges options output table text_file tokenizer utf8 vocab words
build/runners/gpt2: examples_c/bundles/gpt2/generate.c $(wildcard examples_c/gpt2/*.*) $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(STRICT) $(CFLAGS) -Iinclude -Iexamples_c/gpt2 $< \
		$(GPT2_TEXT:%=examples_c/gpt2/%.c) -o $@ $(LINK)

# Linking libstdc++ statically adds no dependency beyond libtgrt's, and saves 1 MB of memory.
build/runners/resnet18: $(wildcard examples_c/bundles/resnet18/*pp include/*.h* include/tgrt/*) $(LIBRARY)
	@mkdir -p $(@D)
	$(CXX) $(subst c11,c++17,$(STRICT)) $(CXXFLAGS) -Iinclude $(filter %.cpp,$^) -o $@ $(LINK) \
		-static-libstdc++

build/bundles/gpt2/model.tgrt: $(wildcard examples_c/bundles/gpt2/*.py) $(LIBRARY)
	@scripts/export-example.sh gpt2 $(@D)

build/bundles/resnet18.tgrt: $(wildcard examples_c/bundles/resnet18/*.py) $(LIBRARY)
	@scripts/export-example.sh resnet18 $@

build/tests/%: $(shell find ctests -type f) include/tgrt.h $(LIBRARY)
	CC='$(CC)' ctests/build.sh $* $@ $(LIBRARY_FLAGS)

build/bench/first_result: LINK := -ldl
build/bench/vector_width: LINK := -shared -fPIC
build/bench/gpu: PEER := -ldl
build/bench/grid: PEER := -fopenmp
build/bench/crowded build/bench/cl_peer build/bench/opencl: PEER := -lOpenCL
build/bench/%: benches/%.c $(wildcard benches/*.h) include/tgrt.h $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(STRICT) $(CFLAGS) -D_POSIX_C_SOURCE=200809L -pthread -Iinclude $< -o $@ $(LINK) $(PEER)

# Converts an example's kernel into the bytes of a C array.
build/gen/%.inc: $$(wildcard examples_c/$$(*D)/kernels/$$(*F).c examples_c/$$(*D)/kernels/$$(*F))
	@mkdir -p $(@D)
	@od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
