"""The library's source has the structure that docs/internals/architecture.md describes."""

import re
from pathlib import Path

from rust_modules import Crate

ROOT = Path(__file__).parents[2]
CRATE = Crate(ROOT / "src")
PAGE = (ROOT / "docs/internals/architecture.md").read_text()
KINDS = {module[1] for module, code in CRATE.code.items() if "static BACKEND:" in code}


def test_no_module_imports_a_layer_above_it():
    cells = re.findall(r"(?m)^\| (`[^|]*) \|", PAGE.split("\n## ")[1])
    layers = re.findall(r"`(\w+)`", " ".join(cells))
    assert set(layers) == {module[0] for module in CRATE.code if module}
    imports = [(module, target) for module, target in CRATE.imports() if module and target]
    assert (("runtime", "device"), ("backend", "registry")) in imports
    assert [(a, b) for a, b in imports if layers.index(b[0]) < layers.index(a[0])] == []


def test_only_os_calls_the_system():
    call = re.compile(
        r"\b(?:libc|rustix|io_uring|memmap2|libloading|windows_sys|std::os)::\w+"
        r'|"/(?:proc|sys|dev|etc)/'
    )
    ports = {("os", name) for name in ["linux", "macos", "unix", "windows"]}
    assert {module[:2] for module, code in CRATE.code.items() if call.search(code)} == ports

    selection = re.compile(r"asm!|psm::|target_os|cfg!?\((?:not\()?(?:unix|windows)")
    assert {module[0] for module, code in CRATE.code.items() if selection.search(code)} == {"os"}


def test_only_the_registry_imports_a_backend():
    allowed = {("registry", kind) for kind in KINDS} | {("llvm", "cpu")}
    allowed |= {("cuda", "gpu"), ("hip", "gpu")}
    folders = [("backend", folder) for folder in KINDS | {"gpu"}]
    crossing = {
        ("/".join(module[:2]).removeprefix("backend/"), target[1])
        for module, target in CRATE.imports()
        if target[:2] in folders and module[:2] != target[:2]
    }
    assert len(KINDS) == 7 and crossing == allowed


def test_nothing_outside_a_backend_tests_its_name():
    names = "|".join(["CPU", "LLVM", "CUDA", "HIP", "CL", "DSP", "DISK"])
    comparison = re.compile(rf'(?:[=!]=|\||with\(|contains\(&?) ?"(?:{names})\b|"(?:{names})" [=|]')
    assert comparison.search('kind == "CUDA"') and comparison.search('(kind, "CPU" | "LLVM")')
    shared = [module for module in CRATE.code if module[:2] not in [("backend", k) for k in KINDS]]
    assert [module for module in shared if comparison.search(CRATE.code[module])] == []


def test_no_folder_has_an_import_cycle():
    assert CRATE.cycles() == []


def test_the_runtime_imports_in_the_order_that_the_page_gives():
    section = PAGE.split("## Inside the runtime")[1].split("\n## ")[0]
    rows = [re.findall(r"`(\w+)`", row) for row in re.findall(r"(?m)^\| (`[^|]*) \|", section)]
    level = {("runtime", name): index for index, row in enumerate(rows) for name in row}
    assert level and set(level) <= set(CRATE.code)
    imports = [(a[:2], b[:2]) for a, b in CRATE.imports() if a[:2] in level and b[:2] in level]
    assert [(a, b) for a, b in imports if level[b] < level[a]] == []


def test_a_cycle_is_found_through_a_re_export(tmp_path):
    files = {
        "lib.rs": "mod top;",
        "top/mod.rs": "pub use b::{B, inner::{self as renamed}};",
        "top/a.rs": "use super::{B, c::C};",
        "top/b.rs": "fn f() { crate::top::a::g() }",
        "top/c.rs": "#[cfg(test)]\nmod tests { use crate::top::a; }",
    }
    (tmp_path / "top").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert Crate(tmp_path).cycles() == [["top/a", "top/b"]]
