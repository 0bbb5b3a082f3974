#!/usr/bin/env bash
# The quick checks: lint, and the CPU's tests against the debug build of the library.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
. scripts/packages.sh
. scripts/steps.sh

export TGRT_CACHE_DIR=$PWD/build/test-cache

step lint scripts/lint.sh
step "unit tests" cargo test --locked --quiet --lib --test header --test log --test model
step "conformance on the CPU" cargo test --locked --quiet --test conformance -- --exact cpu
step Python env TGRT_LIB="${CARGO_TARGET_DIR:-$PWD/target}/debug/deps/libtgrt.so" "$VENV/bin/pytest" --quiet \
    tests/structure tests/python/test_{arrays,bundles,declarations,files,launching,ordering}.py
finish
