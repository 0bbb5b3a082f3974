"""What `make` builds: the library's surface, the examples, and the README's first program."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent
LIBRARY = ROOT / "build/lib/libtgrt.so"


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_the_library_exports_the_headers_functions_and_nothing_else():
    header = (ROOT / "include/tgrt.h").read_text()
    declared = re.findall(r"^(?:tg_status |uint32_t |const char \*)(tg_\w+)\(", header, re.M)
    exported = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY)
    assert "tg_launch" in declared
    assert sorted(exported.split()) == sorted(declared)


def test_the_library_has_its_soname_and_needs_only_the_c_runtime():
    dynamic = output("readelf", "--dynamic", LIBRARY)
    assert "soname: [libtgrt.so.1]" in dynamic
    needed = re.findall(r"Shared library: \[(.*)\]", dynamic)
    assert "libc.so.6" in needed
    assert [name for name in needed if not re.match(r"(lib(c|m|gcc_s)\.so|ld-linux)", name)] == []


def test_hello_prints_what_the_readme_says_and_the_readme_shows_its_code():
    assert output(ROOT / "build/examples/hello") == "2.5 5 7.5 10\n"
    shown = re.search(r"```c\n(.*?)```", (ROOT / "README.md").read_text(), re.S).group(1)
    assert shown == (ROOT / "examples_c/hello.c").read_text()


def test_the_demo_works_with_gcc_and_no_clang(tmp_path):
    for tool in ["gcc", "as"]:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    printed = output(ROOT / "build/examples/demo", env=os.environ | {"PATH": str(tmp_path)})
    assert re.search(r"^  CPU ", printed, re.M)
    assert re.search(r"\d+ GFLOP/s", printed)
    assert re.search(r"^(\d+) of \1 elements match", printed, re.M)
