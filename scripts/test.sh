#!/usr/bin/env bash
# Every check: lint and types, the built library's surface, and all tests.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
. scripts/packages.sh
. scripts/steps.sh

eval "$(scripts/env.sh)"
# The tests that want the stand-in drivers ask for them.
unset TGRT_CUDA_LIB TGRT_HIP_LIB
export TGRT_CACHE_DIR=$PWD/build/test-cache
rm -rf "$TGRT_CACHE_DIR"

step lint scripts/lint.sh
step "stand-in drivers" cargo test --manifest-path sim/Cargo.toml --locked --no-fail-fast
step "Rust and C tests" cargo test --locked --no-fail-fast
step aarch64 scripts/test-aarch64.sh
step "model check" cargo test --locked --lib --features loom ::model::
step "built library, examples and GPT-2" "$VENV/bin/pytest" --quiet -rs tests
finish
