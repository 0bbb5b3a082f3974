"""Builds and runs the programs that load the backend: llama.cpp's own, and this folder's."""

import contextlib
import functools
import math
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import gguf
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
LLAMA_CPP = ROOT / "build/tools/llama-native"
PROGRAMS = LLAMA_CPP / "build/bin"
OUT = ROOT / "build/tests/llama"
STRICT = "-Wall -Wextra -Werror"
FULL = os.environ.get("LLAMA_FULL") == "1"
TEXT = Path("/usr/share/common-licenses/GPL-3")
DEVICES = {
    "CPU": {"TGRT_DEVICE": "CPU"},
    "CL": {"TGRT_DEVICE": "CL", "TGRT_CL_PLATFORM": "Portable Computing Language"},
    "CUDA": {"TGRT_DEVICE": "CUDA", "TGRT_CUDA_LIB": ROOT / "build/sim/libcuda.so.1"},
}
# The error that llama.cpp's test-llama-archs allows between a backend's logits and the CPU's.
LOGIT_ERROR = 1e-4


def long(*values):
    """Parameters that only `make test-llama` runs."""
    return pytest.param(*values, marks=pytest.mark.long)


def lacking(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(name):
    if not (PROGRAMS / name).exists():
        lacking(f"llama.cpp's {name} is not built; run `make setup` or `make test-llama`")
    return PROGRAMS / name


@functools.cache
def backend():
    program("libllama.so")
    library = OUT / "libggml-tgrt.so"
    options = [f"OUT={OUT}", f"LIB={library}", f"CFLAGS={STRICT}", f"CXXFLAGS={STRICT}"]
    command = [ROOT / "scripts/ggml-backend.sh", "--silent", *options]
    subprocess.run(command, env=os.environ | {"LLAMA_CPP": ""}, check=True)
    return library


@functools.cache
def own_program(name):
    """Compiles NAME.cpp of this folder against libllama."""
    source, built = Path(__file__).with_name(f"{name}.cpp"), OUT / name
    newest = max(path.stat().st_mtime for path in [source, program("libllama.so")])
    if not built.exists() or built.stat().st_mtime < newest:
        OUT.mkdir(parents=True, exist_ok=True)
        headers = [f"-isystem{LLAMA_CPP}/source/{path}" for path in ["include", "ggml/include"]]
        link = [f"-L{PROGRAMS}", f"-Wl,-rpath,{PROGRAMS}", "-lllama", "-lggml", "-lggml-base"]
        options = ["-std=c++17", "-pthread", *STRICT.split(), *headers]
        subprocess.run(["c++", *options, source, "-o", built, *link], check=True)
    return built


def resident_bytes(process):
    pages = Path(f"/proc/{process.pid}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE")


def run(*command, device="CPU", check=True, timeout=1800, memory=math.inf, **settings):
    """Runs a program with TGRT0 on `device`, or without the backend if that is None.

    The program is stopped if it uses more than `memory`. A limit on its address space would make
    its allocations fail instead, and so hide a backend that accepts too large a request.
    """
    env = {name: value for name, value in os.environ.items() if name != "GGML_BACKEND_PATH"}
    # By default ggml's threads spin, which is very slow while other tests use the cores.
    env["OMP_WAIT_POLICY"] = "passive"
    if device:
        env |= DEVICES[device] | {"GGML_BACKEND_PATH": backend()}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=env | settings, errors="replace", **pipes) as process:
        try:
            for _ in range(10 * timeout):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output, log = process.communicate(timeout=0.1)
                    break
                assert resident_bytes(process) < memory, "the program is filling the memory"
            else:
                pytest.fail(f"{command[0]} did not end")
        finally:
            process.kill()
    assert process.returncode == 0 or not check, f"status {process.returncode}: {log[-3000:]}"
    return subprocess.CompletedProcess(command, process.returncode, output, log)


@functools.cache
def model(name):
    """The file that scripts/llama-model.sh makes. NAME-TYPE is NAME, converted to that type."""
    original, _, kind = name.rpartition("-")
    if original:
        path = OUT / f"{Path(name).name}.gguf"
        number = 0 if kind == "f32" else gguf.LlamaFileType[f"MOSTLY_{kind.upper()}"].value
        run(own_program("quantise"), model(original), path, str(number), device=None)
        return path
    done = run(ROOT / "scripts/llama-model.sh", name, device=None, check=False)
    if "cannot download" in done.stderr:
        lacking(done.stderr.splitlines()[-1])
    assert done.returncode == 0, done.stderr
    return ROOT / f"build/models/{name}.gguf"


@dataclass
class Result:
    """What a run of driver.cpp left."""

    status: int
    output: str = field(repr=False)
    log: str = field(repr=False)
    folder: Path

    def logits(self, session=0):
        return np.fromfile(self.folder / f"logits{session}", np.float32).astype(np.float64)


def drive(folder, name, words, device="CPU", **settings):
    """Runs driver.cpp on a model, with a string of its options and steps."""
    chosen = ["device=TGRT0"] if device else []
    command = [own_program("driver"), model(name), folder, *chosen, *words.split()]
    done = run(*command, device=device, **settings)
    return Result(done.returncode, done.stdout, done.stderr, folder)


def error(got, expected):
    """The mean squared error, divided by the mean square of what was expected."""
    assert got.size == expected.size > 0
    return np.sum((got - expected) ** 2) / np.sum(expected**2)
