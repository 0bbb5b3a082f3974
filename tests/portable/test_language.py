"""OpenCL C rules that clang does not implement itself: division, kernel calls and options."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import NEWEST_CLANG, OLDEST_CLANG, ZIG, compiling_with

import tgrt
from tgrt import Grid

TYPES = {"char": "int8", "short": "int16", "int": "int32", "long": "int64"}
TYPES |= {f"u{name}": f"u{dtype}" for name, dtype in TYPES.items()}

DIVIDING = """
#define DIVIDE(T, n) \\
kernel void T##n##_(global T##n *out, global const T##n *a, global const T##n *d) { \\
    size_t i = get_global_id(0), count = get_global_size(0); \\
    T##n quotient = a[i] / d[i], remainder = a[i] % d[i]; \\
    out[i] = d[i] != (T##n)0 ? quotient : (T##n)77; \\
    out[count + i] = d[i] != (T##n)0 ? remainder : (T##n)77; \\
}
""" + "".join(f"DIVIDE({name},) DIVIDE({name}, 4)\n" for name in TYPES)

CALLING = """
kernel void mirror(global int *out) {
    local int cells[4];
    cells[get_local_id(0)] = out[get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_local_id(0)] = 2 * cells[3 - get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
}
__attribute__((optnone)) void twice(global int *out) { mirror(out); mirror(out); }
kernel void thrice(global int *out) { twice(out); mirror(out); }
"""


@pytest.mark.parametrize("name", TYPES)
def test_division_never_traps_and_a_later_zero_check_still_works(device, name):
    limits = np.iinfo(TYPES[name])
    all_ones = -1 if limits.min else limits.max
    a = [12, 12, limits.min, limits.max, limits.min, 0, all_ones, 100]
    d = [5, 0, all_ones, all_ones, 0, 0, 2, 1]
    quotients = [
        abs(x) // abs(y) * (-1 if x * y < 0 else 1) if y else 77 for x, y in zip(a, d, strict=True)
    ]
    remainders = [x - q * y if y else 77 for x, y, q in zip(a, d, quotients, strict=True)]
    operands = [device.array(np.array(values, TYPES[name])) for values in [a, d]]
    for lanes in ["", 4]:
        out = device.zeros(16, TYPES[name])
        kernel = device.compile(DIVIDING, f"{name}{lanes}_", language="opencl")
        kernel(out, *operands, grid=Grid(8 // (lanes or 1), items=True))
        # The quotient that overflows wraps.
        wrapped = [(x - limits.min) % (1 << limits.bits) + limits.min for x in quotients]
        assert out.numpy().tolist() == wrapped + remainders


def test_dividing_by_a_constant_zero_leaves_the_code_around_it_defined(device):
    source = """kernel void k(global int *out, global int4 *v) {
        int zero = 0;
        out[0] = (out[0] / 0 & 0) + 1;
        out[1] = (out[1] % zero & 0) + 2;
        if (1 / 0) out[2] = 3; else out[2] = 3;
        out[3] = max(min(INT_MIN / -1, 4), 4);
        *v = *v / (int4)(2, 0, -1, 3);
    }"""
    out, v = device.zeros(4, np.int32), device.array(np.int32([12, 12, 12, 12]))
    device.compile(source, "k", language="opencl", flags=["-w"])(out, v)
    assert out.numpy().tolist() == [1, 2, 3, 4]
    assert v.numpy()[[0, 2, 3]].tolist() == [6, -12, 4]


def test_division_by_other_constants_needs_no_division_or_test():
    source = "kernel void k(global int4 *v, global uint *u, int n) { *v /= 7; *u %= 10; }"
    [binary] = tgrt.compile_binaries([source], "sm_80", language="opencl")
    assert not any(word in binary.disassemble() for word in ["div.", "rem.", "selp."])


def assert_mirrors(device):
    cells = device.array(np.int32([1, 2, 3, 4]))
    device.compile(CALLING, "thrice", language="opencl")(cells, grid=Grid(1, 4))
    assert cells.numpy().tolist() == [32, 24, 16, 8]


def test_a_kernel_calls_a_kernel_that_has_local_variables(device):
    assert_mirrors(device)


@pytest.fixture(params=[OLDEST_CLANG, NEWEST_CLANG, ZIG], ids=["oldest", "newest", "zig"])
def other_compiler(request):
    with compiling_with(request.param):
        yield


def test_other_compilers_compile_for_every_device(device, other_compiler):
    assert_mirrors(device)
    test_division_never_traps_and_a_later_zero_check_still_works(device, "int")


def test_other_compilers_declare_the_built_ins_and_convert_pointers(cpu, other_compiler):
    source = """#define LOAD(n) vload##n
    kernel void k(global int *p) { global float *q = p; p[0] = LOAD(2)(0, q).y; }"""
    cells = cpu.array(np.float32([0, 7]).view(np.int32))
    cpu.compile(source, "k", language="opencl")(cells)
    assert cells.numpy()[0] == 7


def test_other_compilers_rotate_by_any_count(device, other_compiler):
    cells = device.array(np.uint64([3, 64 + 63]))
    source = "kernel void k(global ulong *x) { x[0] = rotate(x[0], x[1]); }"
    device.compile(source, "k", language="opencl")(cells)
    assert cells.numpy()[0] == 2**63 + 1


def test_other_compilers_compile_for_amd(other_compiler):
    root = "kernel void root(global double *x) { *x = sqrt(*x); }"
    [binary] = tgrt.compile_binaries([CALLING + root], "gfx1100", language="opencl")
    code = binary.disassemble()
    # The instruction for a square root is not accurate enough.
    assert "s_barrier" in code and "v_rsq_f64" in code and "v_sqrt_f64" not in code


def test_the_header_defines_what_clangs_own_does():
    header = Path(__file__).parents[2] / "src/compile/portable/base.h"
    names = re.findall(r"^#define ([A-Z]\w+) ", header.read_text(), re.M)
    source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    source += "".join(f"__typeof__({name}) the_{name}() {{ return {name}; }}\n" for name in names)
    command = ["clang-19", "-cl-std=CL2.0", "-S", "-emit-llvm", "-o", "-", "-x", "cl", "-"]
    theirs, ours = (
        subprocess.check_output(command + extra, input=source, text=True)
        for extra in [[], ["-cl-no-stdinc", "-include", header]]
    )
    assert len(names) > 70 and ours.splitlines() == theirs.splitlines()
