#!/usr/bin/env bash
# Runs every check: lint, the Rust, C and Python tests, the built library, and the other systems.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
. scripts/packages.sh
. scripts/steps.sh

eval "$(scripts/env.sh)"
# The tests that need a stand-in driver set these themselves.
unset TGRT_CUDA_LIB TGRT_HIP_LIB
export TGRT_CACHE_DIR=$PWD/build/test-cache
rm -rf "$TGRT_CACHE_DIR"
# CI builds everything once, so incremental compilation would only slow it down.
[ "${CI:-}" != true ] || export CARGO_INCREMENTAL=0

# Each of these builds compiles the library again. Optimising it would take longer than the tests do.
test_unoptimised=(cargo test --locked --config profile.dev.package.tgrt.opt-level=0)

# Much of the work uses one core, so the checks are split into two halves that run at once.
rust_and_c() {
    step "Rust and C tests" cargo test --locked --workspace --no-fail-fast --test '*' --bin tgrt
    step "examples in rustdoc" cargo test --locked --workspace --doc
    step "unit tests" "${test_unoptimised[@]}" --lib
    step "stand-in drivers" cargo test --manifest-path sim/Cargo.toml --locked --no-fail-fast
    step lint scripts/lint.sh
    step "model check" "${test_unoptimised[@]}" --lib --features loom ::model::
    CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=0 step aarch64 scripts/test-aarch64.sh
    # These come last, because they replace the library in target/debug.
    step "unit tests with the CPU alone" "${test_unoptimised[@]}" --package tgrt --no-default-features --lib
    CONFORMANCE_SMALL=1 step "conformance with the CPU alone" \
        "${test_unoptimised[@]}" --package tgrt --no-default-features --test conformance -- --exact cpu
    finish
}

built_library() {
    step build make --no-print-directory all
    step "built library, examples, Python and docs" "$VENV/bin/pytest" --quiet -rs --durations=10 tests
    step Windows scripts/test-windows.sh
    step macOS scripts/test-macos.sh
    finish
}

log=build/test.log
# Without job control a background job would ignore SIGINT, which some tests send.
set -m
built_library </dev/null >$log 2>&1 &
set +m
trap 'kill -- -$!; exit 130' INT TERM
(rust_and_c)
status=$?
wait $! || status=1
cat $log
[ $status -eq 0 ] || echo "Some checks FAILED; each half ends with a list of its own."
exit $status
