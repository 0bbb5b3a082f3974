#!/usr/bin/env bash
# Formatting, linters and type checks, for every language in the repository.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
. scripts/packages.sh
. scripts/steps.sh

strict=(-Wall -Wextra -Wpedantic -Werror -fsyntax-only)
mapfile -t c_files < <(find benches cli ctests examples_c fuzz integrations kernels sim/checks sim/fastrpc sim/hip scripts src tests \
    -name '*.[ch]' -o -name '*.cl' -o -name '*.cu' -o -name '*.hip')

# Checks that no backend needs another. Each set leaves out those that share code with its members.
check_features() {
    local features
    for features in "" cuda,dsp hip,llvm opencl,disk; do
        cargo rustc --locked --quiet --package tgrt --lib --profile check --no-default-features \
            --features "$features" -- -D warnings || return
    done
}

step rustfmt cargo fmt --all --check
step clippy cargo clippy --locked --workspace --all-targets -- -D warnings
step "subsets of the features" check_features
step "clippy with loom" cargo clippy --locked --lib --profile test --features loom -- -D warnings
step "stand-ins' rustfmt" cargo fmt --manifest-path sim/Cargo.toml --all --check
step "stand-ins' clippy" cargo clippy --manifest-path sim/Cargo.toml --locked --all-targets -- -D warnings
step rustdoc env RUSTDOCFLAGS='-D warnings' cargo doc --locked --lib --no-deps --quiet
step "header as C99" cc -std=c99 "${strict[@]}" -Wconversion -x c include/tgrt.h
step "header as C++11" c++ -std=c++11 "${strict[@]}" -Wconversion -x c++ include/tgrt.h
for compiler in g++ clang++-19; do
    step "C++ with $compiler" $compiler -std=c++20 "${strict[@]}" -Wconversion -Wshadow -Iinclude \
        examples_c/*.cpp examples_c/bundles/*/*.cpp tests/cpp/*.cpp
done
# Programs on Windows include windows.h first, whose macros take names such as `max` and `small`.
step "headers with MinGW" x86_64-w64-mingw32-g++ -std=c++17 "${strict[@]}" -Wconversion -Iinclude \
    tests/cpp/windows/after_windows_h.cpp
step "examples with MinGW" x86_64-w64-mingw32-gcc -std=c11 "${strict[@]}" -Iinclude examples_c/*.c
step "C++ format" clang-format-19 --dry-run -Werror include/*.hpp include/tgrt/* examples_c/*.cpp tests/cpp/*.cpp \
    tests/cpp/windows/*.cpp examples_c/bundles/*/*pp integrations/ggml/*pp tests/llama/*.cpp
step "kernel library's host C" make --silent KERNELS_OUT=build/kernels/lint CFLAGS=-Werror \
    build/kernels/lint/libtgrt_kernels.a
step "benchmarks' C" cc -std=c11 "${strict[@]}" -D_POSIX_C_SOURCE=200809L -fopenmp -Iinclude benches/*.c
mapfile -t helper_files < <(git ls-files src/os/{shared,unix,linux}/helper/'*.c')
helper_flags=(-std=c11 -D_GNU_SOURCE -Isrc/os/{shared,unix,linux}/helper)
step "compilers' helpers" cc "${helper_flags[@]}" "${strict[@]}" "${helper_files[@]}" \
    src/backend/llvm/compiler/helper/*.c
# These call function pointers from `dlsym`, which POSIX allows and ISO C does not.
step "compilers' helpers, for POSIX" cc "${helper_flags[@]}" "${strict[@]}" -Wno-pedantic \
    src/os/linux/access_log/*.c src/backend/gpu/compiler/helper/*.c
step clang-format clang-format-19 --dry-run -Werror "${c_files[@]}"
step shellcheck shellcheck --external-sources .ci/run ctests/build.sh scripts/*.sh sim/*.sh
step actionlint build/tools/actionlint/bin/actionlint .github/workflows/*.yml
step ruff "$VENV/bin/ruff" check --quiet
step "ruff format" "$VENV/bin/ruff" format --check --quiet
step mypy "$VENV/bin/mypy"
for platform in win32 darwin; do
    step "mypy for $platform" "$VENV/bin/mypy" --platform $platform --cache-dir .mypy_cache/$platform \
        python/tgrt/__init__.py python/tgrt_build.py
done
finish
