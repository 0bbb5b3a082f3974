#!/usr/bin/env bash
# Runs each target in fuzz/, or those in ONLY, for DURATION seconds under libFuzzer and
# AddressSanitizer. Corpora, logs and failing inputs stay in build/fuzz, and a later run reuses them.
set -euo pipefail
cd "$(dirname "$0")/.."

out=build/fuzz
export PATH=$PWD/build/tools/cargo-fuzz/bin:$PATH
programs=target/fuzz/$(rustc --print host-tuple)/release

install_tools() {
    # Sanitizers need a nightly compiler.
    if ! rustc +nightly --version >/dev/null 2>&1 && ! rustup toolchain install nightly --profile minimal; then
        echo "make fuzz needs nightly Rust, which could not be installed; get rustup from https://rustup.rs" >&2
        exit 1
    fi
    command -v cargo-fuzz >/dev/null ||
        cargo install cargo-fuzz --version 0.13.2 --locked --debug --root build/tools/cargo-fuzz
}

# run TARGET
run() {
    local corpus=$out/corpus/$1 log=$out/$1.log
    mkdir -p "$corpus" $out/faults
    if ! FUZZ_SEEDS=$corpus "$programs/$1" "$corpus" -max_total_time="${DURATION:-600}" -max_len=16384 \
        -timeout=10 -print_final_stats=1 -artifact_prefix="$out/faults/$1-" >"$log" 2>&1; then
        tail -n 60 "$log"
        echo "$1 FAILED. To repeat it: $programs/$1 $out/faults/FILE"
        return 1
    fi
    echo "$1: $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") inputs," \
        "$(grep -o 'cov: [0-9]*' "$log" | tail -n 1 | cut -c 6-) edges"
}

install_tools
# Link-time optimisation would compile the whole library again for each target.
CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_OPT_LEVEL=1 \
    cargo +nightly fuzz build --codegen-units 16 --target-dir target/fuzz
# The vendors' compilers provide seeds too, where `make setup` has installed them.
eval "$(scripts/env.sh)"
# Readers write files for each input, and writing a bundle syncs it, so keep the files in memory.
TMPDIR=$(mktemp -d -p /dev/shm 2>/dev/null || mktemp -d)
export TMPDIR TGRT_CACHE_DIR=$PWD/$out/cache
trap 'rm -rf "$TMPDIR"' EXIT
targets=${ONLY:-$(cargo fuzz list)}
failed=0
for target in ${targets//,/ }; do
    run "$target" || failed=1
done
exit $failed
