#!/usr/bin/env bash
# Cross-builds the library for aarch64, and tests the CPU device and the loader under qemu.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
. scripts/packages.sh
. scripts/steps.sh

if [ "$(uname -m)" = aarch64 ]; then
    echo "This machine is aarch64, so the other tests cover it."
    exit
fi
if ! rust_targets_aarch64; then
    # Two compilers cannot share a build folder without rebuilding each other's work.
    export PATH=$PWD/build/tools/rust-aarch64/bin:$PATH CARGO_TARGET_DIR=target/second-rust
fi
rust_targets_aarch64 || skipped_steps+=("aarch64 (Rust's standard library for it is not installed)")
for tool in aarch64-linux-gnu-gcc qemu-aarch64; do
    command -v $tool >/dev/null || skipped_steps+=("aarch64 ($tool is not installed)")
done

SYSROOT=/usr/aarch64-linux-gnu

# Whether qemu can emulate the given page size. Newer versions ignore or refuse the -p option.
emulates_pages_of() {
    qemu-aarch64 -p "$1" $SYSROOT/lib/ld-linux-aarch64.so.1 --list-diagnostics 2>&1 |
        grep -x "$(printf 'dl_pagesize=%#x' "$1")" >/dev/null
}

# emulated QEMU_OPTIONS ARGUMENT...: runs `cargo test` for aarch64.
emulated() {
    COMPILERS_TARGET=$(rustc --print host-tuple) \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 $1 -L $SYSROOT" \
        cargo test --locked --no-fail-fast --target "$AARCH64" "${@:2}"
}

# check NAME QEMU_OPTIONS
check() {
    step "conformance on $1" emulated "$2" --test conformance -- --exact cpu
    step "loader and structs on $1" emulated "$2" --test robustness -- loader:: structs::
}

exports_only_the_api() {
    local names
    names=$(aarch64-linux-gnu-nm -D --defined-only -j "${CARGO_TARGET_DIR:-target}/$AARCH64/debug/deps/libtgrt.so") &&
        ! grep -v '^tg_' <<<"$names"
}

if [ ${#skipped_steps[@]} -eq 0 ]; then
    check aarch64 ""
    step "exports on aarch64" exports_only_the_api
    step "kernel library on aarch64" emulated "" --test kernels
    step "Apple's calling convention" emulated "" --lib -- placement::
    TGRT_CC=clang-15 step "Apple's calling convention, with clang 15" emulated "" --lib -- placement::
    if emulates_pages_of 65536; then
        # With this page size, qemu 7.2 faults on SVE loads from the dynamic loader's own data.
        check "aarch64 with 64 KiB pages" "-p 65536 -cpu max,sve=off"
    else
        skipped_steps+=("aarch64 with 64 KiB pages (this qemu cannot set the page size)")
    fi
fi
finish
