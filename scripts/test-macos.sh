#!/usr/bin/env bash
# Cross-builds the library and the tool for macOS, and inspects them. Nothing is run.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
. scripts/packages.sh
. scripts/steps.sh

unoptimised=(--locked --config profile.dev.opt-level=0 --config profile.dev.debug=false)

check() {
    local folder
    folder=${CARGO_TARGET_DIR:-target}/$(scripts/cross.sh "$1" target)/debug
    scripts/cross.sh "$1" build "${unoptimised[@]}" &&
        "$VENV/bin/python" scripts/check_macos.py "$folder/libtgrt.dylib" "$folder/tgrt"
}

step "macOS on arm64" check macos-arm64
step "macOS on x86-64" check macos-x86_64
# The code that only x86-64 has is linted for Linux and Windows.
step "clippy for macOS" scripts/cross.sh macos-arm64 clippy "${unoptimised[@]}" --all-targets -- -D warnings
finish
