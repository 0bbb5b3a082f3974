#!/usr/bin/env bash
# Exports examples_c/bundles/NAME to OUT, a path from the root of the repository, with this checkout's
# tgrt. It first installs tinygrad and downloads the weights, if they are missing.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh

name=${1:?usage: $0 NAME OUT} out=${2:?usage: $0 NAME OUT}
install_python examples_c/bundles/requirements.txt
scripts/fetch-model.sh "$name" "build/models/$name"
echo "Exporting $out"
DEV=TGRT PYTHONPATH=python exec "$VENV/bin/python" "examples_c/bundles/$name/export_$name.py" \
    "build/models/$name" "$out"
