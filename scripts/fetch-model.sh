#!/bin/sh
# Downloads gpt2 (550 MB), minilm (90 MB), resnet18 (47 MB), resnet50 (102 MB), smollm2 (270 MB) or
# vit (346 MB) into DIR. HF_ENDPOINT names a mirror of huggingface.co.
#
# A file is renamed into place only once it is complete, so existing files are not checked again. An
# interrupted download resumes from its .part file.
set -eu

die() {
    echo "fetch-model: $*" >&2
    exit 1
}

usage() {
    echo "usage: $0 gpt2|minilm|resnet18|resnet50|smollm2|vit DIR" >&2
    exit 2
}

if [ $# -ne 2 ] || [ -z "$2" ] || [ "${2#-}" != "$2" ]; then
    usage
fi
case $1 in
gpt2) repository=openai-community/gpt2 files="config.json vocab.json merges.txt model.safetensors" ;;
minilm) repository=Xenova/all-MiniLM-L6-v2 files=onnx/model.onnx ;;
resnet18 | resnet50) repository=timm/$1.a1_in1k files=model.safetensors ;;
smollm2)
    repository=HuggingFaceTB/SmolLM2-135M-Instruct
    files="config.json tokenizer.json tokenizer_config.json model.safetensors"
    ;;
vit) repository=google/vit-base-patch16-224 files=model.safetensors ;;
*) usage ;;
esac
dir=$2
endpoint=${HF_ENDPOINT:-https://huggingface.co}
base=${endpoint%/}/$repository/resolve/main

download() {
    curl --fail --location --progress-bar --connect-timeout 30 --speed-limit 1 --speed-time 300 \
        --retry 3 --continue-at - --output "$1" --url "$2"
}

fetch() {
    part=$dir/${1##*/}.part
    command -v curl >/dev/null || die "curl is needed to download the model; install it"
    echo "Downloading $base/$1" >&2
    status=0
    download "$part" "$base/$1" || status=$?
    # curl exits with 33 if the server cannot resume.
    if [ "$status" -eq 33 ]; then
        rm -f "$part"
        status=0
        download "$part" "$base/$1" || status=$?
    fi
    [ "$status" -eq 0 ] ||
        die "cannot download $base/$1; run this again to resume, or set HF_ENDPOINT to a mirror"
    mv "$part" "${part%.part}"
}

mkdir -p "$dir"
# Two runs at once would append to the same .part file.
if [ -w "$dir" ] && command -v flock >/dev/null; then
    exec 9<"$dir"
    flock 9 || true
fi
for name in $files; do
    [ -s "$dir/${name##*/}" ] || fetch "$name"
done
