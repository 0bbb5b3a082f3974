#!/usr/bin/env bash
# Builds build/lib/libggml-tgrt.so against the llama.cpp source tree that LLAMA_CPP names, or else
# against the pinned one. Any arguments go to integrations/ggml's Makefile.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ -z "${LLAMA_CPP:-}" ]; then
    scripts/llama-build.sh
    tree=build/tools/llama-native/source
else
    # The shell does not expand the tilde of `make LLAMA_CPP=~/llama.cpp` on every system.
    path=${LLAMA_CPP/#\~\//$HOME/}
    if [ ! -f "$path/ggml/src/ggml-backend-impl.h" ]; then
        printf '%s\n' "cannot build the ggml backend: $path has no ggml/src/ggml-backend-impl.h;" \
            "set LLAMA_CPP to the root of llama.cpp's source tree" >&2
        exit 1
    fi
    # make cannot handle every path, so it gets a link with a plain name that differs for each tree.
    path=$(CDPATH='' cd -- "$path" && pwd -P)
    tree=build/llama-trees/$(cksum <<<"$path" | cut -d' ' -f1)
    mkdir -p build/llama-trees
    ln -sfn "$path" "$tree"
fi
exec make --no-print-directory -C integrations/ggml LLAMA_CPP="$PWD/$tree" "$@"
