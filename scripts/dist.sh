#!/usr/bin/env bash
# Builds the release files on Linux: an archive and a wheel for each of SYSTEMS, in DISTDIR. It
# prints their paths. PROFILE=dev builds them quickly, without optimisation, for testing.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh

: "${SYSTEMS:=linux-x86_64 linux-aarch64 windows-x86_64 macos-arm64 macos-x86_64}"
: "${DISTDIR:=build/dist}" "${PROFILE:=release}"
version=$(sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q}' Cargo.toml)
case $PROFILE in
release) options=(--release --config profile.release.strip=true) profile_folder=release ;;
dev)
    options=() profile_folder=debug
    export CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=0
    ;;
*)
    echo "PROFILE is $PROFILE; it must be release or dev" >&2
    exit 2
    ;;
esac

# Copies the DLL and the tool from a folder into build/windows, with the import libraries.
gather_windows() {
    install -D -t build/windows -- "$1/tgrt.dll" "$1/tgrt.exe" "$1/libtgrt.dll.a"
    # Microsoft's linker needs an import library in its own format.
    { echo EXPORTS && sed -nE 's/^(tg_status |uint32_t |const char \*)(tg_\w+)\(.*/\2/p' include/tgrt.h; } >"$stage/tgrt.def"
    "$PACKAGING_VENV/bin/python" -m ziglang dlltool -m i386:x86-64 -D tgrt.dll -d "$stage/tgrt.def" -l build/windows/tgrt.lib
}

# Packs a library into a wheel in the staging folder, and prints the wheel's name.
build_wheel() {
    TGRT_LIB=$(realpath -- "$1") PYTHONPATH=python "$PACKAGING_VENV/bin/python" -c \
        'import sys, tgrt_build; print(tgrt_build.build_wheel(sys.argv[1], {"glibc": sys.argv[2]}))' \
        "$stage" "$OLDEST_GLIBC"
}

# Fails unless auditwheel finds that a wheel may carry its manylinux tag.
audit() {
    local report allowed
    report=$("$PACKAGING_VENV/bin/auditwheel" show "$1" | tr '\n' ' ')
    allowed=$(sed -nE 's/.*following +platform +tag: +"manylinux_2_([0-9]+)_.*/\1/p' <<<"$report")
    [ "${allowed:-999}" -gt "${OLDEST_GLIBC#2.}" ] || return 0
    echo "auditwheel does not accept ${1##*/}: $report" >&2
    return 1
}

publish() {
    install -D -m 644 -- "$stage/$1" "$DISTDIR/$1"
    echo "$DISTDIR/$1"
}

release() {
    local name=tgrt-$version-$1 built os library wheel
    scripts/cross.sh "$1" build --locked "${options[@]}" >&2
    built=${CARGO_TARGET_DIR:-target}/$(scripts/cross.sh "$1" target)/$profile_folder
    case $1 in
    linux-*) os=Linux library=libtgrt.so ;;
    macos-*) os=Darwin library=libtgrt.dylib ;;
    windows*)
        gather_windows "$built"
        os=Windows library=tgrt.dll built=build/windows name=tgrt-$version-windows-x86_64
        ;;
    esac

    wheel=$(build_wheel "$built/$library")
    [ "$os" != Linux ] || audit "$stage/$wheel"
    PREFIX=$stage/$name LIBDIR='' DESTDIR='' scripts/install.sh install "$os" "$built" >/dev/null
    if [ "$os" = Windows ]; then
        "$PACKAGING_VENV/bin/python" -m zipfile --create "$stage/$name.zip" "$stage/$name"
        publish "$name.zip"
    else
        tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -czf "$stage/$name.tar.gz" "$name"
        publish "$name.tar.gz"
    fi
    publish "$wheel"
}

install_packaging >&2
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
for system in $SYSTEMS; do
    release "$system"
done
