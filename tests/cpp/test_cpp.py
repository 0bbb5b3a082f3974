"""tgrt.hpp covers the C API, behaves under sanitizers, and refuses wrong types."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INCLUDE, LIB = ROOT / "include", ROOT / "build/lib"
WRAPPER = ROOT / "tests/cpp/wrapper.cpp"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror", f"-I{INCLUDE}"]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def test_every_c_function_is_used():
    declared = set(re.findall(r"^(?!static)\w[^(\n]*\b(tg_\w+)\(", header("tgrt.h"), re.M))
    code = re.sub(r"//.*", "", header("**/*.hpp"))
    assert {"tg_launch", "tg_last_error"} < declared
    assert declared - set(re.findall(r"\btg_\w+", code)) == set()


def header(pattern):
    return "".join(path.read_text() for path in INCLUDE.glob(pattern))


def test_the_wrapper_passes_under_address_and_undefined_sanitizers(tmp_path):
    sanitize = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    link = [f"-L{LIB}", "-ltgrt", f"-Wl,-rpath,{LIB}", "-o", tmp_path / "wrapper"]
    built = run("g++", "-std=c++17", *STRICT, *sanitize, WRAPPER, *link)
    assert built.returncode == 0, built.stderr
    for name in "v1.tgrt", "v1-lengths.tgrt":
        (tmp_path / name).symlink_to(ROOT / "tests/fixtures" / name)
    env = os.environ | {"ASAN_OPTIONS": "detect_stack_use_after_return=1"}
    done = run(tmp_path / "wrapper", cwd=tmp_path, env=env)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


# The test above covers g++ as C++17, and the lint covers both compilers as C++20.
def test_clang_has_no_warning_as_cpp17():
    done = run("clang++-19", "-std=c++17", *STRICT, "-fsyntax-only", WRAPPER)
    assert (done.returncode, done.stderr) == (0, "")


MISTAKES = {
    "kernel.launch({}, x, &host[0])": "an argument is a Buffer",
    "kernel.launch({}, x, host)": "an argument is a Buffer",
    'kernel.launch({}, "text")': "an argument is a Buffer",
    "kernel.launch({}, 1.0L)": "an argument is a Buffer",
    "kernel.launch({}, tgrt::bytes(&host[0]))": "and no pointer",
    "kernel.launch(x, 1.5f)": "no matching",
    "kernel.launch({1.5}, x)": "no matching",
    "x.write(std::vector<double>{1})": "no viable conversion",
    "x.read(std::as_const(host))": "no viable conversion",
    "auto y = x": "deleted",
    "cpu.alloc<std::string>(1)": "trivially copyable",
    "cpu.queue().callback([] { return false; })": "returns nothing",
    'cpu.load_tensors("m", [](auto, auto) { return false; })': "returns nothing",
    "cpu.record().sync()": "no member named",
    "tgrt::QueueRef queue = cpu.create_queue()": "deleted",
}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """Maps each mistake to its compiler errors. One compile covers all, with a line for each."""
    source = tmp_path_factory.mktemp("mistakes") / "mistakes.cpp"
    given = (
        "tgrt::Device &cpu, tgrt::Kernel &kernel, tgrt::Buffer<float> &x, std::vector<float> &host"
    )
    lines = [f"void f{i}({given}) {{ {code}; }}" for i, code in enumerate(MISTAKES)]
    source.write_text("\n".join(lines))
    flags = ["-std=c++17", "-fsyntax-only", "-ferror-limit=0", "-fno-caret-diagnostics"]
    log = run("clang++-19", *flags, "-include", INCLUDE / "tgrt.hpp", source).stderr
    found = re.split(r"^(?=.* error: )", log, flags=re.M)
    return {
        code: "".join(error for error in found if f"mistakes.cpp:{line}:" in error)
        for line, code in enumerate(MISTAKES, 1)
    }


@pytest.mark.parametrize("code", MISTAKES)
def test_a_wrong_type_does_not_compile(errors, code):
    assert MISTAKES[code] in errors[code]
