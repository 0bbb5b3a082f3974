#!/usr/bin/env bash
# install.sh install|uninstall|dist, for the make targets of those names.
# PREFIX, LIBDIR and DESTDIR come through the environment, so that any path stays one word.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=$(sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q}' Cargo.toml)
abi=$(($(sed -n 's/^#define TG_ABI_VERSION //p' include/tgrt.h)))
soname=libtgrt.so.$((abi >> 16))
library=$soname.$((abi & 0xffff))

# Sets `prefix` and `lib`, both under DESTDIR. A relative LIBDIR is under PREFIX.
locate() {
    # Not every shell expands the tilde in `make PREFIX=~/x`.
    prefix=$(realpath -ms -- "${PREFIX/#\~\//$HOME/}/")
    lib=${LIBDIR/#\~\//$HOME/}
    [[ $lib == /* ]] || lib=$prefix/${lib:-lib}
    lib=${DESTDIR/#\~\//$HOME/}$(realpath -ms -- "$lib")
    prefix=${DESTDIR/#\~\//$HOME/}$prefix
}

# Calls `$1 HOW SOURCE DESTINATION` for each file of an installation.
each_file() {
    local file
    "$1" program build/bin/tgrt "$prefix/bin/tgrt"
    "$1" program build/lib/libtgrt.so "$lib/$library"
    "$1" link "$library" "$lib/$soname"
    "$1" link "$soname" "$lib/libtgrt.so"
    for file in include/tgrt.h include/tgrt.hpp include/tgrt/*.hpp; do
        "$1" data "$file" "$prefix/$file"
    done
    "$1" template packaging/tgrt.pc.in "$lib/pkgconfig/tgrt.pc"
    for file in tgrt-config.cmake tgrt-config-version.cmake; do
        "$1" template "packaging/$file.in" "$lib/cmake/tgrt/$file"
    done
    "$1" data LICENSE "$prefix/share/doc/tgrt/LICENSE"
}

fill_in() {
    local text up
    text=$(<"$1")
    up=$(realpath -ms --relative-to="$lib" -- "$prefix")
    [[ $1 != *.pc.in ]] || up=${up// /\\ }
    text=${text//@VERSION@/"$version"}
    printf '%s\n' "${text//@LIB_TO_PREFIX@/"$up"}"
}

# `install` replaces a file and never rewrites it, so a running program keeps its library.
put() {
    case $1 in
    program) install -D -m 755 -- "$2" "$3" ;;
    data) install -D -m 644 -- "$2" "$3" ;;
    link) ln -sfn -- "$2" "$3" ;;
    template) fill_in "$2" | install -D -m 644 -- /dev/stdin "$3" ;;
    esac || {
        echo "cannot install $3; use sudo, or choose a folder with PREFIX=" >&2
        exit 1
    }
}

remove() { rm -f -- "$3"; }

dist() {
    local name folder=${DISTDIR:-build/dist}
    name=tgrt-$version-linux-$(uname -m)
    stage=$(mktemp -d)
    trap 'rm -rf "$stage"' EXIT
    prefix=$stage/$name lib=$stage/$name/lib
    each_file put
    strip "$prefix/bin/tgrt" "$lib/$library"
    tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -czf "$stage/tarball" "$name"
    install -D -m 644 -- "$stage/tarball" "$folder/$name.tar.gz"
    echo "$folder/$name.tar.gz"
}

: "${PREFIX=/usr/local}" "${LIBDIR=}" "${DESTDIR=}"
case ${1:-} in
install)
    locate
    each_file put
    echo "installed libtgrt $version in $prefix"
    ;;
uninstall)
    locate
    each_file remove
    for folder in "$prefix/include/tgrt" "$lib/cmake/tgrt" "$prefix/share/doc/tgrt"; do
        [ ! -d "$folder" ] || rmdir --ignore-fail-on-non-empty -- "$folder"
    done
    ;;
dist) dist ;;
*)
    echo "usage: $0 install|uninstall|dist" >&2
    exit 2
    ;;
esac
