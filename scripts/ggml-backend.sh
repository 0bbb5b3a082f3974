#!/usr/bin/env bash
# Builds build/lib/libggml-tgrt.so against the llama.cpp source tree that LLAMA_CPP names, or else
# against the pinned one. Any arguments go to integrations/ggml's Makefile.
set -euo pipefail
cd "$(dirname "$0")/.."

tree=${LLAMA_CPP:-build/tools/llama-native/source}
[ -n "${LLAMA_CPP:-}" ] || scripts/llama-build.sh
# Not every shell expands the tilde of `make LLAMA_CPP=~/llama.cpp`.
tree=${tree/#\~\//$HOME/}
[[ $tree == /* ]] || tree=$PWD/$tree
exec make --no-print-directory -C integrations/ggml LLAMA_CPP="$tree" "$@"
