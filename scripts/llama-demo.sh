#!/usr/bin/env bash
# For `make llama`: has SmolLM2 answer PROMPT in at most TOKENS tokens, on the ggml backend.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "[1/4] llama.cpp"
scripts/llama-build.sh llama-completion llama-quantize
echo "[2/4] The backend"
# MAKEFLAGS holds the prompt, which another make would expand.
MAKEFLAGS='' LLAMA_CPP='' scripts/ggml-backend.sh --silent
echo "[3/4] SmolLM2-135M-Instruct"
scripts/llama-model.sh smollm2/q8_0
printf '%s\n' "[4/4] Running on TGRT0; the first run compiles its kernels" '' "> $PROMPT" ''
# Without --device, llama.cpp would use its own CPU code if the backend failed to load.
GGML_BACKEND_PATH=$PWD/build/lib/libggml-tgrt.so exec build/tools/llama-native/build/bin/llama-completion \
    --model build/models/smollm2/q8_0.gguf --device TGRT0 --temp 0 --predict "$TOKENS" --verbosity 1 \
    --conversation --single-turn --no-display-prompt --no-escape --prompt "$PROMPT" </dev/null
