#!/usr/bin/env bash
# Copies a library so that dlsym no longer finds one symbol, as in an older driver.
set -euo pipefail
usage="usage: $0 LIBRARY SYMBOL COPY"
library=${1:?$usage} symbol=${2:?$usage} copy=${3:?$usage}

[[ $symbol =~ ^[A-Za-z][A-Za-z0-9_]*$ ]] || { echo "$symbol is not a symbol's name" >&2; exit 2; }
# The new name has the same length, so nothing in the file moves.
LC_ALL=C sed -z "s/^$symbol\$/_${symbol:1}/" <"$library" >"$copy"
! cmp -s -- "$library" "$copy" || { echo "$library has no symbol $symbol" >&2; exit 1; }
