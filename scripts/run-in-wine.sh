#!/usr/bin/env bash
# run-in-wine.sh PROGRAM [ARGUMENT...]: runs a test program under $WINE. cmd parses the arguments.
#
# A Wine process with many threads can die of SIGQUIT while it exits. cmd gives the status that the
# program returned to Windows.
set -euo pipefail
program=$(realpath -m "$1")
exec "$WINE" cmd /c "Z:${program//\//\\}" "${@:2}"
