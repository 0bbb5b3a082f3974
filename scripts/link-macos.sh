#!/usr/bin/env bash
# The linker that rustc runs on Linux for macOS: lld, with zig's copy of the SDK's stubs.
# zig's own linker ignores the list of symbols to export, and so exports all of them.
set -euo pipefail
stubs=$(dirname "$0")/../build/tools/zig/ziglang/lib/libc/darwin/libSystem.tbd
sdk=$(mktemp -d)
trap 'rm -r "$sdk"' EXIT
mkdir -p "$sdk/usr/lib"

# The stubs list arm64e, whose code arm64 programs use, and a newer variant that lld does not know.
sed -E 's/arm64e\.x1-/arm64-/g' "$stubs" >"$sdk/usr/lib/libSystem.tbd"
# Rust asks for these. The first two are parts of libSystem, and nothing calls iconv.
for name in c m iconv; do
    ln -s libSystem.tbd "$sdk/usr/lib/lib$name.tbd"
done

# rustc lists every unmangled function for export, and on arm64 the blake3 crate has one.
previous=
for argument; do
    [ "$previous" != -Wl,-exported_symbols_list ] || sed -i '/^_blake3_/d' "${argument#-Wl,}"
    previous=$argument
done

# rustc passes the processor and the oldest version of macOS.
clang-19 --target=arm64-apple-macos -fuse-ld=lld -isysroot "$sdk" "$@"
