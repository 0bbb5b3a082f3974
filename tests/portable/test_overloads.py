"""Defining a built-in hides all of clang's declarations of it, so every overload must exist."""

import re
import subprocess

import pytest

import tgrt

EXTENSIONS = (
    "-cl-ext=-all,+cl_khr_fp16,+cl_khr_fp64,"
    + ",".join(
        f"+cl_khr_{space}_int32_{kind}_atomics"
        for space in ("global", "local")
        for kind in ("base", "extended")
    )
    + ",+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics"
    + ",+cl_khr_3d_image_writes,+cl_khr_depth_images"
)


@pytest.fixture(scope="module")
def declared():
    """The result, name and parameters of each function in clang's header for OpenCL C 1.2."""
    command = ["clang-19", "-cl-std=CL1.2", "-cl-no-stdinc", "-Xclang", EXTENSIONS]
    command += ["-D__IMAGE_SUPPORT__"]
    command += ["-include", "opencl-c.h", "-E", "-P", "-x", "cl", "/dev/null"]
    header = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    header = re.sub(r"__attribute__\(\(\w+\)\)", " ", header)
    found = re.findall(r"^\s*(\w+)\s+(\w+)\s*\(([^()]*)\)\s*;", header, re.M)
    return [each for each in found if not re.search(r"printf|\bamd_|\barm_", " ".join(each))]


def require_definition(index, result, name, parameters):
    """Returns source that compiles only if the function is already defined.

    It redeclares the function as `unavailable`, and clang ignores an attribute that follows a
    definition.
    """
    each = [] if parameters.strip() in ("", "void") else parameters.split(",")
    types = [re.sub(r"(?<=[\s*])(?!half\b|image\w+_t\b)\w+$", "", part.strip()) for part in each]
    named = ", ".join(f"{kind} a{i}" for i, kind in enumerate(types)) or "void"
    arguments = ", ".join(f"a{i}" for i in range(len(types)))
    return (
        f"{result} __attribute__((overloadable, unavailable)) {name}({named});"
        f" static void use{index}({named}) {{ {name}({arguments}); }}\n"
    )


def check(device, functions):
    source = "".join(require_definition(index, *each) for index, each in enumerate(functions))
    device.compile(source + "kernel void k() {}", "k", language="opencl", flags=["-w"])


def test_every_overload_of_opencl_c_is_defined_with_the_same_result(cpu, declared):
    assert len(declared) > 9000
    check(cpu, declared)


@pytest.mark.parametrize("function", [("int", "step", "int, int"), ("int", "abs", "int")])
def test_the_check_notices_a_missing_overload_and_a_different_result(cpu, function):
    with pytest.raises(tgrt.CompileError, match=function[1]):
        check(cpu, [function])
