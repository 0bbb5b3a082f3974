#!/usr/bin/env bash
# Runs cargo on Linux for another system, or for the oldest glibc that the release files support.
# It installs what is missing into build/tools.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh

usage() {
    cat >&2 <<USAGE
usage: $0 SYSTEM build|test|check|clippy|run|rustc [CARGO_ARGUMENT...]
       $0 SYSTEM exec COMMAND...   run a command with that environment (Windows: \$WINE is Wine)
       $0 SYSTEM setup             only install what is missing
       $0 SYSTEM target            print Rust's name for the system
SYSTEM is windows, macos-arm64, macos-x86_64, linux-x86_64 or linux-aarch64.
USAGE
    exit 2
}

[ $# -ge 2 ] || usage
system=$1 action=$2
shift 2
case $system in
windows | windows-x86_64) target=x86_64-pc-windows-gnu ;;
macos-arm64) target=aarch64-apple-darwin ;;
macos-x86_64) target=x86_64-apple-darwin ;;
linux-x86_64 | linux-aarch64) target=${system#linux-}-unknown-linux-gnu ;;
*) usage ;;
esac
case $action in
target) exec echo "$target" ;;
build | test | check | clippy | run | rustc | exec | setup) ;;
*) usage ;;
esac

# configure KEY VALUE: sets a key of cargo's [target] table.
configure() {
    local name=CARGO_TARGET_${target^^}_$1
    export "${name//-/_}=$2"
}

sysroot=$(rust_sysroot_for "$target")
[ "$sysroot" = "$(rustc --print sysroot)" ] || configure RUSTFLAGS "--sysroot=$sysroot"

if [[ $target == *-windows-* ]]; then
    command -v x86_64-w64-mingw32-g++ >/dev/null || install_debian g++-mingw-w64-x86-64-win32 >&2
    cargo=(cargo "$action" --target "$target")
    if [[ $action =~ ^(test|run|exec|setup)$ ]]; then
        # Debian's `wine` is a script that complains when there is no 32-bit Wine.
        export WINE=${WINE:-/usr/lib/wine/wine64} WINEDEBUG=${WINEDEBUG:--all}
        export WINEPREFIX=${WINEPREFIX:-$PWD/build/tools/wine}
        command -v "$WINE" >/dev/null || install_debian wine wine64 >&2
        install_wine_prefix
        configure RUNNER "$PWD/scripts/run-in-wine.sh"
        # That script goes through cmd, which would interpret the arguments of `cargo run`.
        [ "$action" != run ] || configure RUNNER "$WINE"
    fi
else
    # zig compiles and links C for these systems, and has the stubs of their C libraries.
    install_packaging >&2
    export CARGO_ZIGBUILD_PYTHON_PATH=$PWD/$PACKAGING_VENV/bin/python
    export CARGO_ZIGBUILD_CACHE_DIR=$PWD/build/tools/zig-cache ZIG_GLOBAL_CACHE_DIR=$PWD/build/tools/zig-cache
    export MACOSX_DEPLOYMENT_TARGET=$OLDEST_MACOS
    cargo=("$PACKAGING_VENV/bin/cargo-zigbuild" "${action/#build/zigbuild}" --target "${target/%-gnu/-gnu.$OLDEST_GLIBC}")
    if [[ $system == macos-* ]]; then
        type clang-19 ld64.lld-19 >/dev/null 2>&1 || install_debian clang-19 lld-19 >&2
        configure LINKER "$PWD/scripts/link-macos.sh"
    fi
    if [ "$system" = linux-aarch64 ] && [ "$(uname -m)" != aarch64 ]; then
        configure RUNNER "qemu-aarch64 -L /usr/aarch64-linux-gnu"
    fi
fi

# Debian's Wine does not reserve Windows' fixed addresses, so a process cannot start when Linux
# happens to put its heap there. Containers may forbid turning that randomisation off.
launcher=()
if [[ $system == windows* ]] && setarch -R true 2>/dev/null; then
    launcher=(setarch -R)
fi

case $action in
setup) ;;
exec) exec "${launcher[@]}" "$@" ;;
*) exec "${launcher[@]}" "${cargo[@]}" "$@" ;;
esac
