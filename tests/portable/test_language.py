"""OpenCL C rules that clang does not implement itself: division, kernel calls and options."""

import numpy as np
import pytest
from conftest import CLANG_22, compiling_with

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


@pytest.fixture
def newest_clang():
    with compiling_with(CLANG_22):
        yield


def test_clang_22_compiles_for_every_device(device, newest_clang):
    assert_mirrors(device)
    test_division_never_traps_and_a_later_zero_check_still_works(device, "int")


def test_clang_22_compiles_for_amd(newest_clang):
    [binary] = tgrt.compile_binaries([CALLING], "gfx1100", language="opencl")
    assert "s_barrier" in binary.disassemble()


def test_single_precision_constants_change_the_source_but_not_the_built_ins(device):
    source = """kernel void k(global double *x) {
        x[0] = sizeof(1.0); x[1] = (float)x[1] * 0.1;
        x[2] = exp(x[2]); x[3] = log10(x[3]); x[4] = sin(x[4]);
    }"""
    x = device.array(np.full(5, 2.5))
    device.compile(source, "k", language="opencl", flags=["-cl-single-precision-constant"])(x)
    expected = [4, np.float32(2.5) * np.float32(0.1), np.exp(2.5), np.log10(2.5), np.sin(2.5)]
    np.testing.assert_allclose(x.numpy(), np.float64(expected), rtol=1e-15)


@pytest.mark.parametrize(("flags", "version"), [([], 120), (["-cl-std=CL1.1"], 110)])
def test_the_source_sees_the_version_that_was_asked_for(cpu, flags, version):
    source, x = "kernel void k(global int *x) { *x = __OPENCL_C_VERSION__; }", cpu.zeros(1, "int32")
    cpu.compile(source, "k", language="opencl", flags=flags)(x)
    assert x.numpy()[0] == version


def test_a_function_that_no_kernel_calls_may_use_what_the_device_lacks(device):
    source = """float4 unused(read_only image2d_t image) { return read_imagef(image, (int2)0); }
    kernel void k(global int *x) { *x = 1; }"""
    x = device.zeros(1, np.int32)
    device.compile(source, "k", language="opencl")(x)
    assert x.numpy()[0] == 1


def test_an_enum_is_as_wide_as_an_int(device):
    source = "enum colour { RED }; kernel void k(global int *x) { *x = sizeof(enum colour); }"
    x = device.zeros(1, np.int32)
    device.compile(source, "k", language="opencl")(x)
    assert x.numpy()[0] == 4
