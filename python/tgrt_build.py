"""The build backend that pip calls: it runs cargo, and packs the library with the package.

With TGRT_LIB set, it packs that library instead, which may be for another system. The
configuration setting `glibc=2.28` tags a Linux wheel as manylinux, if the library needs no more.
"""

import base64
import contextlib
import hashlib
import io
import json
import os
import re
import struct
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ROOT / "python"
# The files and folders that an sdist needs in order to build.
SOURCES = ["Cargo.lock", "Cargo.toml", "LICENSE", "build.rs", "pyproject.toml"]
SOURCES += ["kernels", "python", "src"]
LIBRARIES = {"linux": "libtgrt.so", "macosx": "libtgrt.dylib", "win": "tgrt.dll"}
# A fixed timestamp makes the wheel reproducible.
TIMESTAMP = (2000, 1, 1, 0, 0, 0)

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
WORKSPACE = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["workspace"]
VERSION = WORKSPACE["package"]["version"]
STEM = f"{PROJECT['name']}-{VERSION}"


def _files(path: Path) -> list[Path]:
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file() and file.parent.name != "__pycache__"]


def _contents(files: list[Path], root: Path) -> dict[str, bytes]:
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}


def _crate_files(crate: Path) -> list[Path]:
    """Returns a crate's manifest and Rust source, but no build output or fuzzing corpus."""
    sources = [file for file in sorted(crate.rglob("*.rs")) if crate / "target" not in file.parents]
    return [crate / "Cargo.toml", *sources]


def _metadata() -> bytes:
    lines = [
        "Metadata-Version: 2.2",
        f"Name: {PROJECT['name']}",
        f"Version: {VERSION}",
        f"Summary: {PROJECT['description']}",
        f"License: {PROJECT['license']['text']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        *(f"Requires-Dist: {needed}" for needed in PROJECT["dependencies"]),
    ]
    for extra, requirements in PROJECT["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {needed}; extra == "{extra}"' for needed in requirements]
    lines += ["Description-Content-Type: text/markdown", "", _readme().read_text("utf-8")]
    return "\n".join(lines).encode()


def _readme() -> Path:
    return ROOT / str(PROJECT["readme"])


def _run_cargo() -> Path:
    command = [os.environ.get("CARGO", "cargo"), "build", "--release", "--locked", "--lib"]
    command += ["--package=tgrt", "--message-format=json-render-diagnostics"]
    try:
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False)
    except FileNotFoundError:
        sys.exit("cargo was not found; install Rust, or set TGRT_LIB to a built library")
    if done.returncode != 0:
        sys.exit("cargo could not build libtgrt; its messages are above")
    messages = map(json.loads, done.stdout.splitlines())
    built = (Path(name) for message in messages for name in message.get("filenames", ()))
    return next(path for path in built if path.name in LIBRARIES.values())


def _oldest_macos(library: bytes) -> str:
    """Returns the oldest macOS that a Mach-O file runs on, as a wheel's tag spells it."""
    version_offsets = {0x24: 8, 0x32: 12}  # LC_VERSION_MIN_MACOSX, LC_BUILD_VERSION
    start = 32
    for _ in range(struct.unpack_from("<I", library, 16)[0]):
        command, size = struct.unpack_from("<II", library, start)
        if command in version_offsets:
            _, minor, major = struct.unpack_from("<BBH", library, start + version_offsets[command])
            # Since macOS 11, pip knows only tags whose minor version is 0.
            return f"10_{minor}" if major == 10 else f"{major + bool(minor)}_0"
        start += size
    raise KeyError("the file names no version of macOS")


def _platform_tag(library: bytes) -> str:
    """Reads the system and the processor from a library's header."""
    if library.startswith(b"\x7fELF"):
        (machine,) = struct.unpack_from("<H", library, 18)
        return {62: "linux_x86_64", 183: "linux_aarch64"}[machine]
    if library.startswith(b"MZ"):
        (header,) = struct.unpack_from("<I", library, 60)
        return {b"PE\0\0\x64\x86": "win_amd64"}[library[header : header + 6]]
    magic_and_machine = struct.unpack_from("<II", library)
    name = {(0xFEEDFACF, 0x1000007): "x86_64", (0xFEEDFACF, 0x100000C): "arm64"}[magic_and_machine]
    return f"macosx_{_oldest_macos(library)}_{name}"


def _manylinux_tag(library: bytes, platform: str, glibc: str) -> str:
    """Searches the whole file, since auditwheel does not see the programs embedded in it."""
    if not platform.startswith("linux_"):
        return platform
    versions = re.findall(rb"GLIBC_(\d+)\.(\d+)", library)
    needed = max(((int(major), int(minor)) for major, minor in versions), default=(0, 0))
    if needed > tuple(map(int, glibc.split("."))):
        sys.exit(f"the library needs glibc {needed[0]}.{needed[1]}, not {glibc}; use `make dist`")
    return platform.replace("linux", f"manylinux_{glibc.replace('.', '_')}")


def _library() -> tuple[bytes, str]:
    """Returns the contents of the library, and its wheel platform tag."""
    path = Path(os.environ.get("TGRT_LIB") or _run_cargo())
    try:
        library = path.read_bytes()
    except OSError as cause:
        sys.exit(f"cannot read TGRT_LIB: {cause}; give the absolute path of the library")
    with contextlib.suppress(KeyError, struct.error):
        if b"tg_abi_version" in library:
            return library, _platform_tag(library)
    sys.exit(f"{path} is not libtgrt for a supported system and processor")


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def _write_wheel(folder: str, platform: str, contents: dict[str, bytes]) -> str:
    """Writes a wheel of `contents`, the metadata and python/*.pth. Returns its file name."""
    tag, info = f"py3-none-{platform}", f"{STEM}.dist-info"
    wheel = f"Wheel-Version: 1.0\nGenerator: tgrt_build\nRoot-Is-Purelib: false\nTag: {tag}\n"
    contents |= {path.name: path.read_bytes() for path in sorted(PYTHON.glob("*.pth"))}
    contents[f"{info}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    contents[f"{info}/METADATA"] = _metadata()
    contents[f"{info}/WHEEL"] = wheel.encode()
    record = "".join(_record(name, data) for name, data in contents.items())
    contents[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    path = Path(folder, f"{STEM}-{tag}.whl")
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            entry = zipfile.ZipInfo(name, TIMESTAMP)
            is_library = Path(name).name in LIBRARIES.values()
            entry.create_system = 3  # Unix, on every system, so that the mode below is read.
            entry.external_attr = (0o100755 if is_library else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path.name


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    """Builds a wheel that holds the package and the library."""
    library, platform = _library()
    package = _contents(_files(PYTHON / "tgrt"), PYTHON)
    # The ONNX exporter completes these templates.
    for name, text in _contents(list(ROOT.glob("kernels/**/*.h")), ROOT).items():
        package[f"tgrt/export/{name}"] = text
    package[f"tgrt/{LIBRARIES[platform.partition('_')[0]]}"] = library
    if glibc := (config_settings or {}).get("glibc"):
        platform = _manylinux_tag(library, platform, glibc)
    return _write_wheel(wheel_directory, platform, package)


def build_editable(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    """Builds a wheel that points at the checkout, where the package uses `make`'s library."""
    return _write_wheel(wheel_directory, "any", {"_tgrt_checkout.pth": os.fsencode(PYTHON) + b"\n"})


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    """Builds a source archive that pip can turn into a wheel."""
    files = [file for name in SOURCES for file in _files(ROOT / name)] + [_readme()]
    # cargo loads every workspace member, even to build only the library.
    files += [file for member in WORKSPACE["members"] for file in _crate_files(ROOT / member)]
    contents = _contents(files, ROOT)
    path = Path(sdist_directory, f"{STEM}.tar.gz")
    with tarfile.open(path, "w:gz") as archive:
        for name, data in (contents | {"PKG-INFO": _metadata()}).items():
            entry = tarfile.TarInfo(f"{STEM}/{name}")
            entry.size, entry.mtime = len(data), 946_684_800
            archive.addfile(entry, io.BytesIO(data))
    return path.name
