"""A view that breaks the alignment which a kernel's body assumes works, or is refused."""

import platform
from pathlib import Path

import numpy as np
import pytest
from conftest import compiling_with, open_device, skip

import tgrt

CASTS = (Path(__file__).parent / "kernels/casts.c").read_text()
ASSUMING = ["cast", "in_helper", "through_pointer_to_helper", "through_integer", "through_memory"]
ASSUMING += ["up_to_end", "copied"]
TOLERANT = ["scalar", "peeled"]


def assert_works(device, kernel, offset):
    """Only the 256 bytes from `offset` change. The second argument is always at an odd address."""
    data, done = device.zeros(512, np.uint8), device.zeros(2, np.uint8)
    kernel(data.view(offset, 256), done.view(1, 1))
    assert data.numpy().tolist() == [0] * offset + [1] * 256 + [0] * (256 - offset), kernel
    assert done.numpy().tolist() == [0, 1]


def assert_refused(device, kernel, offset, alignment):
    with pytest.raises(tgrt.InvalidArgumentError, match=f"argument 0.*aligned to {alignment} "):
        assert_works(device, kernel, offset)


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_the_dsp_refuses_only_the_views_that_hvx_would_round_down(level):
    dsp = open_device("DSP:SIM")
    for name in ASSUMING:
        kernel = dsp.compile(CASTS, name, flags=[level])
        assert_works(dsp, kernel, 128)
        assert_refused(dsp, kernel, 64, 128)
    for name in TOLERANT:
        assert_works(dsp, dsp.compile(CASTS, name, flags=[level]), 3)


def test_the_dsp_follows_a_pointer_into_an_intrinsic_and_a_cast_to_words():
    dsp = open_device("DSP:SIM")
    source = """#include <hexagon_types.h>
    #include <hvx_hexagon_protos.h>
    void masked(char *p, char *done) {
        for (int i = 0; i < 2; i++)
            Q6_vmem_QRIV(Q6_Q_vsetq2_R(128), p + 128 * i, Q6_Vb_vsplat_R(1));
        *done = 1;
    }
    void words(char *p, char *done) {
        for (int i = 0; i < 64; i++) ((volatile int *)p)[i] = 0x01010101;
        *done = 1;
    }"""
    for name, alignment in [("masked", 128), ("words", 4)]:
        assert_works(dsp, dsp.compile(source, name), alignment)
        assert_refused(dsp, dsp.compile(source, name), alignment // 2, alignment)


@pytest.mark.parametrize("compiler", ["clang-19", "gcc"])
def test_c_on_the_cpu_takes_any_view(cpu, compiler):
    # Without AVX, gcc also does arithmetic on operands in memory that must be aligned.
    targets = ["native", platform.machine()] if compiler != "gcc" else ["native"]
    with compiling_with(compiler):
        binaries = [tgrt.compile_binaries([CASTS], target)[0] for target in targets]
    for binary in binaries:
        for name in ASSUMING + TOLERANT:
            assert_works(cpu, cpu.kernel(binary, name), 3)


def test_a_streaming_store_keeps_its_alignment_and_an_aligned_load_does_not(cpu):
    if platform.machine() != "x86_64":
        skip("this needs x86-64")
    source = """#include <emmintrin.h>
    void stream(char *p, char *done) {
        for (int i = 0; i < 16; i++) _mm_stream_si128((__m128i *)p + i, _mm_set1_epi8(1));
        *done = 1;
    }
    void move(char *p, char *done) {
        for (__m128i *v = (__m128i *)p; v < (__m128i *)p + 16; v++)
            _mm_store_si128(v, _mm_add_epi8(_mm_load_si128(v), _mm_set1_epi8(1)));
        *done = 1;
    }"""
    assert_works(cpu, cpu.compile(source, "stream"), 16)
    assert_refused(cpu, cpu.compile(source, "stream"), 8, 16)
    assert_works(cpu, cpu.compile(source, "move"), 3)


def test_llvm_ir_takes_any_view():
    llvm = open_device("LLVM")
    source = """define void @k(ptr %bytes, ptr %done) {
        %stated = load <256 x i8>, ptr %bytes, align 64 ; a comment
        %first = insertelement <256 x i8> poison, i8 1, i32 0
        %ones = shufflevector <256 x i8> %first, <256 x i8> poison, <256 x i32> zeroinitializer
        %sum = add <256 x i8> %stated, %ones
        store <256 x i8> %sum, ptr %bytes
        store i8 1, ptr %done
        ret void
    }"""
    assert_works(llvm, llvm.compile(source, "k"), 3)


OPENCL = """
kernel void cast(global uchar *bytes, global uchar *done) {
    for (int i = 0; i < 16; i++) ((global uint4 *)bytes)[i] += 0x01010101;
    *done = 1;
}
kernel void any(global uchar *bytes, global uchar *done) {
    for (int i = 0; i < 16; i++) vstore16(vload16(i, bytes) + (uchar)1, i, bytes);
    *done = 1;
}"""


def test_opencl_c_casts_work_on_cpus_and_are_checked_elsewhere(device):
    cast = device.compile(OPENCL, "cast", language="opencl")
    assert_works(device, cast, 16)
    if device.info.kind in ("CPU", "LLVM"):
        assert_works(device, cast, 3)
    else:
        assert_refused(device, cast, 4, 16)
    assert_works(device, device.compile(OPENCL, "any", language="opencl"), 3)
