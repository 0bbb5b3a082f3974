"""OpenCL C's versions and build options, calls that are not inlined, and a source's own names."""

import logging
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import NEWEST_CLANG, OLDEST_CLANG, ZIG, compiling_with

import tgrt
from tgrt import Grid, Local

KERNELS = Path(__file__).parent / "kernels"
CALLS, GENERIC, OWN_NAMES = (
    (KERNELS / f"{name}.cl").read_text() for name in ["calls", "generic", "own_names"]
)


def disassembled(source, target, *flags):
    [binary] = tgrt.compile_binaries([source], target, language="opencl", flags=flags)
    return binary.disassemble()


def test_functions_that_stay_calls_take_and_return_anything(device):
    values = np.arange(16, dtype=np.int32) * 3
    out = device.array(values, copy=True)
    device.compile(CALLS, "calls", language="opencl")(out, grid=Grid(2, 8))
    picked = values.reshape(2, 8) + np.arange(8) + np.tile([1, 10, 100, 1000], 2)
    assert out.numpy().tolist() == (2 * picked[:, ::-1] + 2).ravel().tolist()


def test_noinline_is_honoured_unless_a_function_uses_the_group():
    functions = re.findall(r"\.func\s+(?:\([^)]*\)\s*)?([a-z_]+?)_\$", disassembled(CALLS, "sm_80"))
    assert set(functions) == {"count_from", "pick", "put", "scale"}


def test_generic_pointers_and_program_scope_variables(device, version="CL3.0"):
    flags = [f"-cl-std={version}", "-Werror"]
    [binary] = tgrt.compile_binaries([GENERIC], device, language="opencl", flags=flags)
    count, report, spaces = (device.kernel(binary, it) for it in ["count", "report", "spaces"])
    out = device.zeros(13, np.int32)
    for _ in range(3):
        count(out)
    assert out.numpy()[:3].tolist() == [3, 102, 8]
    report(out)
    assert out.numpy()[:3].tolist() == [3, 9, 7]
    spaces(out, Local(24), grid=Grid(1, 6))
    assert out.numpy().tolist() == [1, 10, 10, 4, 1, 4, 10, 11, 12, 13, 14, 15, 10]
    kept, out = device.zeros(1 << 18, np.int32), device.zeros(32, np.int32)
    device.kernel(binary, "keep")(kept)
    device.kernel(binary, "edges")(out, Local(4000), bytes(12), 1000, grid=Grid(1, 32))
    assert out.numpy().tolist() == [1, 1, 4, 4, 10, 10, 4, 10] * 4


def test_a_source_may_use_the_names_of_built_ins_and_of_the_c_library(device):
    out = device.array(np.repeat(np.float32([1, 2, 3]), 300))
    device.compile(OWN_NAMES, "memset", language="opencl")(out, 20)
    assert out.numpy().tolist() == [100.5, 33, 1] + [0] * 297 + [3] * 600


@pytest.mark.parametrize("compiler", [OLDEST_CLANG, NEWEST_CLANG, ZIG], ids=["old", "new", "zig"])
def test_other_compilers_have_the_same_language(cpu, compiler):
    with compiling_with(compiler):
        test_generic_pointers_and_program_scope_variables(cpu, "CL2.0")
        test_a_source_may_use_the_names_of_built_ins_and_of_the_c_library(cpu)


def test_a_compile_that_zig_repeats_with_other_built_ins_is_cached(cpu, caplog, tmp_path):
    source = f"""// {tmp_path}
    #define LOAD(n) vload##n
    kernel void k(global int *p) {{ p[0] = LOAD(2)(0, p).y; }}"""
    caplog.set_level(logging.INFO, "tgrt")
    tgrt.forward_logs(logging.INFO)
    try:
        with compiling_with(ZIG):
            for _ in range(2):
                cpu.compile(source, "k", language="opencl")
    finally:
        tgrt.forward_logs(None)
    assert caplog.text.count("bytes of OpenCL C") == 1


def test_amd_code_has_calls_and_generic_pointers():
    assert "s_swappc" in disassembled(CALLS + GENERIC, "gfx1100", "-cl-std=CL2.0")


def nested_calls(depth):
    """Each level calls the one below twice, so inlining doubles the code at each level."""
    source = "uint f0(uint x) { return x * 0x9e3779b9 ^ x >> 7; }\n"
    for n in range(depth):
        source += f"uint f{n + 1}(uint x) {{ return f{n}(f{n}(x) + {n}); }}\n"
    return source + f"kernel void k(global uint *x) {{ *x = f{depth}(*x); }}"


def test_ordinary_kernels_are_inlined_whole():
    assert "call" not in disassembled(nested_calls(6), "sm_80")


def test_inlining_stops_before_the_code_explodes(cpu):
    def f(depth, x):
        if depth == 0:
            return (x * 0x9E3779B9 ^ x >> 7) % 2**32
        return f(depth - 1, (f(depth - 1, x) + depth - 1) % 2**32)

    [binary] = tgrt.compile_binaries([nested_calls(16)], language="opencl")
    out = cpu.array(np.uint32([5]), copy=True)
    cpu.kernel(binary, "k")(out)
    # Inlined whole, it would have over 250,000 instructions.
    assert out.numpy()[0] == f(16, 5) and len(binary.disassemble().splitlines()) < 25_000


ARITHMETIC = """kernel void k(global float *x) {
    float product = x[0] * x[1];
    x[2] += product;
    x[3] = x[4] + 0.0f;
    x[5] = x[6] != x[6];
    x[7] /= 3;
}"""


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("-cl-denorms-are-zero -cl-no-subgroup-ifp -g", "product zero nan divide"),
        ("-cl-opt-disable -cl-fast-relaxed-math", "product zero nan divide"),
        ("-cl-mad-enable", "zero nan divide"),
        ("-cl-no-signed-zeros", "product nan divide"),
        ("-cl-finite-math-only", "product zero divide"),
        ("-cl-unsafe-math-optimizations", "nan"),
        ("-cl-fast-relaxed-math", ""),
    ],
)
def test_each_math_option_takes_its_own_liberties(flags, kept):
    code = disassembled(ARITHMETIC, "sm_80", *flags.split())
    patterns = {
        "product": r"\A(?!.*fma\.)",
        "zero": r"add\.[^\n]*0f00000000",
        "nan": r"setp\.nan",
        "divide": r"div\.",
    }
    assert [name for name, it in patterns.items() if re.search(it, code, re.S)] == kept.split()


def test_relaxed_math_leaves_exact_built_ins_and_infinities_alone(device):
    source = """kernel void k(global float *x) {
        float largest = -INFINITY;
        for (int i = 0; i < 2; i++) largest = x[i] - 1 > largest ? x[i] - 1 : largest;
        x[2] = round(x[0]) + rint(x[1]) + fmod(x[2], 7.f) + __FAST_RELAXED_MATH__;
        x[0] = largest;
        x[1] = x[1] / x[3];
    }"""
    x = device.array(np.float32([2.5, 4.5, 2**40, 2]))
    device.compile(source, "k", language="opencl", flags=["-cl-fast-relaxed-math"])(x)
    assert x.numpy().tolist() == [3.5, 2.25, 3 + 4 + 2**40 % 7 + 1, 2]


@pytest.mark.parametrize("version", [100, 200, 300])
def test_macros_tell_the_version_and_claim_no_pipes_or_enqueue(cpu, version):
    source = """
    #if defined(__opencl_c_pipes) || defined(__opencl_c_device_enqueue)
    #error
    #endif
    #pragma OPENCL EXTENSION cl_khr_subgroup_shuffle : enable
    kernel void k(global int *x) {
        *x = __OPENCL_C_VERSION__ + M_PI + NULL;
    #ifdef __opencl_c_generic_address_space
        int *p = x;
        ++*p;
    #endif
    }"""
    flags = [f"-cl-std=CL{version / 100}", "-Werror", "-D M_PI=3", "-D", "NULL=4"]
    x = cpu.zeros(1, np.int32)
    cpu.compile(source, "k", language="opencl", flags=flags)(x)
    assert x.numpy()[0] == version + 7 + (version >= 200)


@pytest.mark.parametrize("parameter", ["read_only pipe int p", "queue_t q"])
def test_a_pipe_or_queue_parameter_is_a_compile_error(cpu, parameter):
    with pytest.raises(tgrt.CompileError, match="a pipe or a queue"):
        cpu.compile(
            f"kernel void k({parameter}) {{}}", "k", language="opencl", flags=["-cl-std=CL2.0"]
        )


def test_the_cpu_flushes_subnormals_only_in_the_kernel_that_asks(cpu):
    source = "kernel void k(global float *x) { x[get_global_id(0)] *= 0.5f; }"
    given = np.tile(np.float32([2**-126, 2**-140, 1]), 4096)
    for flags, expected in [(["-cl-denorms-are-zero"], [0, 0, 0.5] * 4096), ([], given / 2)]:
        kernel = cpu.compile(source, "k", language="opencl", flags=flags)
        for launch in [kernel, kernel.run]:
            x = cpu.array(given)
            launch(x, grid=tgrt.Grid(len(given), items=True))
            assert np.array_equal(x.numpy(), expected)
            assert np.count_nonzero(given / 2) == len(given)
