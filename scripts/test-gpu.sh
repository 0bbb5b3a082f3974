#!/usr/bin/env bash
# test-gpu.sh [KIT]: runs the conformance suite and the benchmark on every real GPU.
# KIT is the folder that `make gpu-kit` fills. By default it is the folder of this script.
set -uo pipefail
kit=$(realpath -m "${1:-$(dirname "$0")}")
if [ ! -x "$kit/bin/real_gpus" ]; then
    echo "$kit has no test programs; run \`make gpu-kit\` on a machine that can build them" >&2
    exit 1
fi

export LD_LIBRARY_PATH=$kit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
for nvrtc in "$kit"/nvrtc/lib/libnvrtc.so.*; do
    [ ! -f "$nvrtc" ] || export TGRT_NVRTC_LIB=${TGRT_NVRTC_LIB:-$nvrtc}
done
TGRT_CACHE_DIR=$(mktemp -d) || exit
export TGRT_CACHE_DIR
trap 'rm -rf "$TGRT_CACHE_DIR"' EXIT

failed=()
gpus=$("$kit/bin/real_gpus") || failed+=("listing the devices")
if [ -z "$gpus" ]; then
    echo "FAILED: there is no real GPU; if \`make env\` set TGRT_CUDA_LIB or TGRT_HIP_LIB, unset them" >&2
    exit 1
fi

for gpu in $gpus; do
    echo "== conformance on $gpu"
    # The totals line shows that the suite ran to its end.
    "$kit/bin/conformance" "$gpu" | tee "$TGRT_CACHE_DIR/log" &&
        grep -q ' passed, 0 failed, ' "$TGRT_CACHE_DIR/log" || failed+=("conformance on $gpu")
    echo "== benchmark on $gpu"
    "$kit/bin/gpu" "$gpu" || failed+=("benchmark on $gpu")
done
for name in "${failed[@]}"; do echo "FAILED: $name"; done
[ ${#failed[@]} -eq 0 ]
