"""The ABI matches its baseline, and scripts/abi.py detects each way of breaking it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEADER = (ROOT / "include/tgrt.h").read_text()
BASELINE = (ROOT / "tests/abi/baseline.txt").read_text()
FUNCTIONS = re.findall(r"^function (\w+):", BASELINE, re.M)


def run_abi_script(*args):
    command = [sys.executable, ROOT / "scripts/abi.py", *args]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stderr == ""
    return done.returncode, done.stdout


def edited(folder, *edits):
    """Returns the options that point abi.py at an edited header and a copy of the baseline."""
    text = HEADER
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    (folder / "tgrt.h").write_text(text)
    if not (folder / "baseline").exists():
        (folder / "baseline").write_text(BASELINE)
    return "--header", folder / "tgrt.h", "--baseline", folder / "baseline"


def library(folder, functions, soname="libtgrt.so.1"):
    (folder / "stub.c").write_text("".join(f"void {name}(void) {{}}\n" for name in functions))
    command = ["cc", "-shared", f"-Wl,-soname,{soname}", "stub.c", "-o", "stub.so"]
    subprocess.run(command, cwd=folder, check=True)
    return "--library", folder / "stub.so"


def test_the_abi_is_what_the_baseline_says():
    status, report = run_abi_script("check")
    assert status == 0, report


BREAKS = [
    ("TG_ERROR_IO 8", "TG_ERROR_IO 80", "changed: constant TG_ERROR_IO:"),
    ("TG_MEM_ZERO 1", "TG_MEM_ZERO 1ul", "changed: constant TG_MEM_ZERO:"),
    ("#define TG_MAP_LOCK 2", "", "gone: constant TG_MAP_LOCK:"),
    ("TG_ABI_VERSION (", "TG_ABI_VERSION (65536) + (", "changed: constant TG_ABI_VERSION"),
    ("tg_sync(tg_device *device", "tg_sync(tg_device *device, int", "changed: function tg_sync:"),
    ("uint32_t tg_abi_version", "uint64_t tg_abi_version", "changed: function tg_abi_version:"),
    ("tg_status tg_free(tg_buffer *buffer);", "", "gone: function tg_free:"),
    ("uint64_t done,", "uint32_t done,", "changed: typedef tg_progress:"),
    ("uint64_t hits;", "double hits;", "changed: field tg_pool_info.hits:"),
    ("uint64_t misses;", "", "gone: field tg_pool_info.misses:"),
    ("uint64_t peak_bytes;", "uint64_t x, peak_bytes;", "changed: field tg_pool_info.peak_bytes:"),
    ("uint64_t used_bytes;", "int x; uint64_t used_bytes;", "not at the end: field tg_pool_info.x"),
    ("} tg_load_item;", "size_t x; } tg_load_item;", "changed: struct tg_load_item:"),
    ("} tg_value;", "char x[16]; } tg_value;", "changed: union tg_value:"),
    ("} tg_queue_info;", "_Alignas(16) int x; } tg_queue_info;", "changed: struct tg_queue_info:"),
    ("grid.rank = 2;", "grid.rank = 3;", "changed: inline tg_grid_2d:"),
    ("(TG_ARG_I32, value)", "(TG_ARG_I32, (uint32_t)value)", "changed: inline tg_arg_i32:"),
    ("tg_arg tg_arg_local(", "tg_arg tg_arg_shared(", "gone: inline tg_arg_local:"),
]


@pytest.mark.parametrize(("old", "new", "expected"), BREAKS, ids=[case[2] for case in BREAKS])
def test_a_break_in_the_header_is_named_and_cannot_be_recorded(tmp_path, old, new, expected):
    status, report = run_abi_script("record", *edited(tmp_path, (old, new)))
    assert status == 1
    assert expected in report
    assert (tmp_path / "baseline").read_text() == BASELINE


def test_a_lost_export_a_stray_one_and_another_soname_are_breaks(tmp_path):
    functions = [name for name in FUNCTIONS if name != "tg_launch"] + ["stray"]
    status, report = run_abi_script("check", *library(tmp_path, functions, "libtgrt.so.2"))
    assert status == 1
    assert "gone: function tg_launch:" in report
    assert "not in the header: undeclared stray" in report
    assert "changed: library soname" in report


def test_additions_fail_until_recorded_and_then_cannot_be_removed(tmp_path):
    added = ("#define TG_OK 0", "#define TG_OK 0\n#define TG_NEW 7\nint tg_new(void);")
    grown = ("} tg_grid;", "uint32_t added; } tg_grid;")
    stub = library(tmp_path, [*FUNCTIONS, "tg_new"])
    options = *edited(tmp_path, added, grown), *stub

    status, report = run_abi_script("check", *options)
    assert status == 1
    new = re.findall(r"^new: (.*?):", report, re.M)
    assert sorted(new) == [
        "constant TG_NEW",
        "field tg_grid.added",
        "function tg_new",
        "struct tg_grid",
    ]
    assert run_abi_script("record", *options)[0] == 0
    assert (tmp_path / "baseline").read_text().startswith(BASELINE)
    assert run_abi_script("check", *options) == (0, "")

    status, report = run_abi_script("check", *edited(tmp_path, added), *stub)
    assert status == 1
    assert "changed: struct tg_grid:" in report
