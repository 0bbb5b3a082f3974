#!/usr/bin/env bash
# Makes build/models/NAME.gguf for each NAME, if it is missing or out of date. The names are
# smollm2/{f16,q8_0,q4_0,q4_k_m}, large/q4_k_m and tiny/{llama,qwen2,qwen3,gpt2}.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh

# generate OUT SCRIPT ARGUMENT
generate() {
    local script=scripts/gguf_models/$2
    [[ $1 -nt $script && $1 -nt scripts/gguf_models/model_file.py ]] && return
    install_python scripts/gguf_models/requirements.txt
    echo "Writing $1"
    "$VENV/bin/python" "$script" "$3" "$1"
}

# quantise F16 OUT TYPE
quantise() {
    local log
    [[ $2 -nt $1 ]] && return
    scripts/llama-build.sh llama-quantize
    echo "Writing $2"
    if ! log=$(build/tools/llama-native/build/bin/llama-quantize "$1" "$2.partial" "$3" 2>&1); then
        tail <<<"$log" >&2
        exit 1
    fi
    mv "$2.partial" "$2"
}

for name in "$@"; do
    out=build/models/$name.gguf
    case $name in
    smollm2/f16 | smollm2/q8_0 | smollm2/q4_0 | smollm2/q4_k_m)
        folder=build/models/smollm2
        scripts/fetch-model.sh smollm2 $folder
        generate $folder/f16.gguf convert_smollm2.py $folder
        [ "$name" = smollm2/f16 ] || quantise $folder/f16.gguf "$out" "${name#*/}"
        ;;
    large/q4_k_m) generate "$out" seeded.py large ;;
    tiny/llama | tiny/qwen2 | tiny/qwen3 | tiny/gpt2) generate "$out" seeded.py "${name#*/}" ;;
    *)
        echo "llama-model: there is no model named $name; the top of $0 lists them" >&2
        exit 2
        ;;
    esac
done
