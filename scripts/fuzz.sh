#!/usr/bin/env bash
# Runs each target of src/fuzz, or those in ONLY, under libFuzzer for DURATION seconds of CPU time.
# Corpora, logs and faults are kept in build/fuzz, and a later run carries on from them.
set -euo pipefail
cd "$(dirname "$0")/.."

out=build/fuzz
fuzzer=$out/fuzzer

find_libfuzzer() {
    local machine
    machine=$(uname -m)
    {
        compgen -G "/usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer-$machine.a"
        compgen -G "/usr/lib*/clang/*/lib/$machine-*/libclang_rt.fuzzer.a"
    } | sort -V | tail -n 1
}

# Only our own crate is instrumented. The parsers that it uses are generic, and so are compiled with it.
build() {
    local runtime=${LIBFUZZER:-$(find_libfuzzer || true)} built
    if [ ! -f "$runtime" ]; then
        echo "make fuzz needs libFuzzer: install libclang-rt-19-dev (compiler-rt on Fedora), or set LIBFUZZER to its archive" >&2
        exit 1
    fi
    built=$(cargo rustc --locked --lib --profile test --message-format json-render-diagnostics -- \
        --cfg fuzzing -Copt-level=2 -Cpasses=sancov-module -Clink-arg="$runtime" -lstdc++ \
        -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares} |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
    install -D "$built" $fuzzer
}

# run TARGET
run() {
    local corpus=$out/corpus/$1 log=$out/$1.log status=0 TIMEFORMAT='%U s user, %S s system'
    mkdir -p "$corpus" $out/faults
    # The timeout is for an input that never returns. The fuzzer itself catches one that is slow.
    { time FUZZ_TARGET=$1 FUZZ_CORPUS=$corpus FUZZ_SECONDS=${DURATION:-600} $fuzzer "$corpus" \
        -max_len=16384 -len_control=100 -mutate_depth=2 -timeout=300 -report_slow_units=300 -print_final_stats=1 \
        -artifact_prefix="$out/faults/$1-"; } >"$log" 2>&1 || status=$?
    if [ $status -ne 0 ]; then
        tail -n 40 "$log"
        echo "$1 FAILED. To repeat it: FUZZ_TARGET=$1 $fuzzer $out/faults/FILE"
        return 1
    fi
    echo "$1: $(tail -n 1 "$log"), $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") inputs," \
        "$(grep -o 'cov: [0-9]*' "$log" | tail -n 1 | cut -c 6-) edges"
    sed -n 's/^format /    /p' "$log"
}

build
# Seeds come from the vendors' compilers too, where `make setup` has installed them.
eval "$(scripts/env.sh)"
# Readers rewrite their files for each input, and a bundle is synced.
TMPDIR=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
export TMPDIR TGRT_CACHE_DIR=$PWD/$out/cache
trap 'rm -rf "$TMPDIR"' EXIT
targets=${ONLY:-$(FUZZ_TARGET='' $fuzzer)}
failed=0
for target in ${targets//,/ }; do
    run "$target" || failed=1
done
exit $failed
