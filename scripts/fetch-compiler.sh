#!/usr/bin/env bash
# For `make demo`: if the library finds no compiler for OpenCL C, puts PyPI's ziglang where the
# library looks for it. The demo runs either way, so a failure here is only reported.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

work=$(mktemp -d build/fetch.XXXXXX) || exit
trap 'rm -rf "$work"' EXIT
echo 'kernel void probe(void) {}' >"$work/probe.cl"
build/bin/tgrt compile "$work/probe.cl" --target native -o "$work/probe.bin" >/dev/null 2>&1 && exit

give_up() {
    printf '%s\n' "$1" 'The demo continues without OpenCL C. Installing clang 15 or newer also supplies it.' ''
    exit
}

folder=build/tools/zig
if [ ! -d $folder/ziglang ]; then
    package=$(grep ^ziglang packaging/requirements.txt)
    python3 -m pip --version >/dev/null 2>&1 ||
        give_up "OpenCL C needs clang, which was not found. Fetching one needs python3 with pip, which is missing."
    echo "OpenCL C needs clang, which was not found. Fetching $package from PyPI into $folder (400 MB unpacked)."
    python3 -m pip install --quiet --disable-pip-version-check --no-compile --retries 1 \
        --target "$work/packages" "$package" 2>"$work/errors" ||
        give_up "pip could not fetch it; is the network reachable? pip said: $(tail -n 1 "$work/errors")"
    mkdir -p $folder && mv "$work/packages/ziglang" $folder/ || exit
    echo
fi
ln -sfn ../tools/zig/ziglang build/lib/ziglang
