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
# CI builds everything once, and would only pay for keeping the pieces.
[ "${CI:-}" != true ] || export CARGO_INCREMENTAL=0

# Much of the work uses one core, so it is in two halves that run at once.
rust_and_c() {
    step "Rust and C tests" cargo test --locked --no-fail-fast
    step "stand-in drivers" cargo test --manifest-path sim/Cargo.toml --locked --no-fail-fast
    step lint scripts/lint.sh
    # Optimising the whole library again would take longer than the models do.
    step "model check" cargo test --locked --lib --features loom \
        --config profile.dev.package.tgrt.opt-level=0 ::model::
    finish
}

built_library() {
    step build make --no-print-directory all
    step "built library, examples, Python and docs" "$VENV/bin/pytest" --quiet -rs --durations=10 tests
    step aarch64 scripts/test-aarch64.sh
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
