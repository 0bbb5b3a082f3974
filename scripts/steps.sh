# shellcheck shell=bash
# Running a list of checks to its end, and summing up. Sourced by lint.sh and test.sh.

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

# Lists what did not pass. A skip is a failure under CI=true.
finish() {
    local name
    for name in "${skipped_steps[@]}"; do echo "SKIPPED: $name"; done
    for name in "${failed_steps[@]}"; do echo "FAILED: $name"; done
    [ ${#failed_steps[@]} -eq 0 ] && { [ ${#skipped_steps[@]} -eq 0 ] || [ "${CI:-}" != true ]; }
}
