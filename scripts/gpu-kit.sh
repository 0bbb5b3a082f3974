#!/usr/bin/env bash
# gpu-kit.sh FOLDER PROGRAM...: copies everything that test-gpu.sh needs into FOLDER, which can then
# be moved to a machine with a GPU.
set -euo pipefail
cd "$(dirname "$0")/.."
kit=${1:?usage: $0 FOLDER PROGRAM...}
shift

install -D -t "$kit/bin" "$@"
install -D -t "$kit/lib" build/lib/libtgrt.so.1
install -t "$kit" scripts/test-gpu.sh

eval "$(scripts/env.sh)"
if [ ! -f "${TGRT_NVRTC_LIB:-}" ]; then
    echo "NVRTC is not installed, so a CUDA machine will need its own; \`make setup\` installs it."
    exit
fi
# The wheel's layout is kept, since that is how the library finds the headers.
nvrtc=$(dirname "$TGRT_NVRTC_LIB")
rm -rf "$kit/nvrtc"
install -D -t "$kit/nvrtc/lib" "$TGRT_NVRTC_LIB" "$nvrtc"/libnvrtc-builtins.so.*
[ ! -d "$nvrtc/../include" ] || cp -RL "$nvrtc/../include" "$kit/nvrtc/"
