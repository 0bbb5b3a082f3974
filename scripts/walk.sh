#!/usr/bin/env bash
# walk.sh [ARGUMENT...]: runs the random walk under a memory checker. ctests/walk/main.c lists the
# arguments. CHECKER is `asan`, which needs a nightly Rust, or `valgrind`.
set -euo pipefail
cd "$(dirname "$0")/.."

nightly=$(rustup toolchain list 2>/dev/null | grep -om1 '^nightly[^ ]*' || true)
checker=${CHECKER:-${nightly:+asan}}
eval "$(scripts/env.sh)"

case ${checker:-valgrind} in
asan)
    # Only the library is instrumented, which includes other crates' generic and inlined code.
    folder=${CARGO_TARGET_DIR:-target}/asan
    cargo "+${nightly:?ASan needs a nightly Rust}" rustc --locked --lib --crate-type cdylib \
        --target-dir "$folder" -- -Zsanitizer=address
    ln -sf libtgrt.so "$folder/debug/libtgrt.so.1"
    ctests/build.sh walk build/tests/walk-asan -fsanitize=address -L"$folder/debug"
    # A huge allocation must fail rather than abort, as it does without ASan.
    export ASAN_OPTIONS=allocator_may_return_null=1:handle_abort=1${ASAN_OPTIONS:+:$ASAN_OPTIONS}
    LD_LIBRARY_PATH=$folder/debug exec build/tests/walk-asan "$@"
    ;;
valgrind)
    make --no-print-directory build/tests/walk
    exec valgrind --quiet --error-exitcode=99 --smc-check=all --fair-sched=yes --leak-check=full \
        --show-leak-kinds=definite --errors-for-leak-kinds=definite build/tests/walk "$@"
    ;;
*)
    echo "CHECKER is asan or valgrind, not $checker" >&2
    exit 2
    ;;
esac
