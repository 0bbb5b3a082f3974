#!/usr/bin/env bash
# Prints the exports under which a program finds the library and can open every test device.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck disable=SC2016  # The variables are for the shell that evaluates this.
printf 'export LD_LIBRARY_PATH=%q"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\nexport PATH=%q:"$PATH"\n' \
    "$PWD/build/lib" "$PWD/build/bin"
