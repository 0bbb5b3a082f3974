# shellcheck shell=bash
# Functions that run a list of checks without stopping at a failure, and then print a summary.

failed_steps=()
skipped_steps=()

# step NAME COMMAND...: runs a check. It is skipped if its program is not installed.
step() {
    local name=$1
    shift
    if ! command -v "$1" >/dev/null; then
        skipped_steps+=("$name ($1 is not installed)")
        return
    fi
    echo "== $name"
    local started=$SECONDS
    "$@" || failed_steps+=("$name")
    [ $((SECONDS - started)) -lt 10 ] || echo "== $name took $((SECONDS - started)) s"
}

# Lists the skipped and failed steps. A skip is a failure under CI=true.
finish() {
    local name
    for name in "${skipped_steps[@]}"; do echo "SKIPPED: $name"; done
    for name in "${failed_steps[@]}"; do echo "FAILED: $name"; done
    [ ${#failed_steps[@]} -eq 0 ] && { [ ${#skipped_steps[@]} -eq 0 ] || [ "${CI:-}" != true ]; }
}
