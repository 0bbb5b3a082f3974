"""Checks Mach-O files for what a Mac would otherwise find out when it loads them.

usage: check_macos.py FILE...

Each file is the library or the tool. zig's copy of the SDK supplies the stubs and the headers.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
ZIG = ROOT / "build/tools/zig/ziglang"
# docs/systems/macos.md states this version.
OLDEST = "11.0"
HEADERS = """
    CommonCrypto/CommonCryptoError.h CommonCrypto/CommonRandom.h copyfile.h crt_externs.h dirent.h
    dispatch/dispatch.h dlfcn.h errno.h fcntl.h libkern/OSCacheControl.h mach-o/dyld.h mach/mach.h
    mach/mach_time.h math.h netdb.h poll.h pthread.h pwd.h sched.h signal.h spawn.h stdio.h stdlib.h
    string.h sys/attr.h sys/clonefile.h sys/file.h sys/ioctl.h sys/mman.h sys/mount.h sys/random.h
    sys/resource.h sys/socket.h sys/stat.h sys/sysctl.h sys/uio.h sys/wait.h time.h unistd.h
"""


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def stubs(architecture: str) -> set[str]:
    """The symbols that libSystem exports. Programs for arm64 use its arm64e code."""
    wanted = {"arm64": "arm64e-macos", "x86_64": "x86_64-macos"}[architecture]
    text = (ZIG / "lib/libc/darwin/libSystem.tbd").read_text()
    symbols: set[str] = set()
    applies = False
    for key, items in re.findall(r"([\w-]+): +\[([^]]*)\]", text):
        names = re.findall(r"[^\s,']+", items)
        if key == "targets":
            applies = wanted in names
        elif key.endswith("symbols") and applies:
            symbols.update(names)
    return symbols


def too_new(architecture: str, symbols: set[str]) -> set[str]:
    """Those of `symbols` that the SDK's headers mark as newer than the oldest supported macOS."""
    names = {symbol[1:].split("$")[0] for symbol in symbols}
    headers = HEADERS.split()
    source = "".join(f"#if __has_include(<{it}>)\n#include <{it}>\n#endif\n" for it in headers)
    source += "".join(f"void use_{name}(void) {{ (void)&{name}; }}\n" for name in names)
    includes = [f"-isystem{ZIG / 'lib' / it}" for it in ["include", "libc/include/any-darwin-any"]]
    flags = ["-fsyntax-only", "-ferror-limit=0", "-Wunguarded-availability", "-nostdinc", *includes]
    command = [str(ZIG / "zig"), "clang", f"--target={architecture}-apple-macos{OLDEST}", *flags]
    # The compiler's own helpers are in no header, so the compilation always has errors.
    log = subprocess.run(
        [*command, "-xc", "-"], input=source, capture_output=True, text=True
    ).stderr
    return set(re.findall(r"'(\w+)' is only available on macOS", log))


def problems(path: Path) -> Iterator[str]:
    header = output("llvm-objdump-19", "--macho", "--private-headers", path)
    architecture = "arm64" if " ARM64 " in header else "x86_64"
    libraries = re.findall(r"cmd LC_LOAD_\w*DYLIB\s.*\s+name (\S+)", header)
    for library in set(libraries) - {"/usr/lib/libSystem.B.dylib"}:
        yield f"it needs {library}, and should need only libSystem"
    if architecture == "arm64" and "LC_CODE_SIGNATURE" not in header:
        yield "it has no signature, which Apple silicon requires"

    undefined = output("llvm-nm-19", "-m", "--undefined-only", path)
    imports = re.findall(r"\(undefined\) (weak )?external (\S+) ?(.*)", undefined)
    required = {symbol for weak, symbol, _ in imports if not weak}
    if "_posix_spawn" not in required:
        yield "its imports could not be read"
    exported = stubs(architecture)
    for _, symbol, source in imports:
        if source != "(from libSystem)" or symbol not in exported:
            yield f"it imports {symbol} {source}, which is not in libSystem's stubs"
    # This function came with macOS 11.4, which shows that the check works.
    control = "pthread_jit_write_with_callback_np"
    newer = too_new(architecture, required | {f"_{control}"})
    if control not in newer:
        yield "the SDK's headers could not be read"
    for name in newer - {control}:
        yield f"it imports {name}, which macOS {OLDEST} lacks"

    if path.suffix == ".dylib":
        yield from library_problems(path, header)


def library_problems(path: Path, header: str) -> Iterator[str]:
    # Worker threads and fork handlers outlive dlclose, so their code must too.
    if "MH_HAS_TLV_DESCRIPTORS" not in header:
        yield "dlclose would unload it: dyld keeps only libraries with thread-local variables"
    trie = output("llvm-objdump-19", "--macho", "--exports-trie", path)
    exports = set(re.findall(r"(?m)^0x\w+ +_(\S+)", trie))
    code = re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", (ROOT / "include/tgrt.h").read_text())
    declared = set(re.findall(r"\b(tg_\w+)\((?!\*)", code))
    declared -= set(re.findall(r"static inline [^(]*\b(tg_\w+)\(", code))
    if extra := sorted(exports - declared):
        yield f"it exports {len(extra)} symbols that tgrt.h does not declare, such as {extra[:5]}"
    for name in declared - exports:
        yield f"it does not export {name}"


if __name__ == "__main__":
    found = [f"{name}: {problem}" for name in sys.argv[1:] for problem in problems(Path(name))]
    sys.exit("\n".join(sorted(found)) or 0)
