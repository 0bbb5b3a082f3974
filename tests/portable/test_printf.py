"""`printf` in OpenCL C: the format language, when output appears, and the buffer's limit."""

import ctypes
import os
import random
import re
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import OLDEST_CLANG, STAND_IN, compiling_with, open_device, run_over_fastrpc

import tgrt
from tgrt import Grid

SOURCE = (Path(__file__).parent / "kernels/printing.cl").read_text()

FORMATS = """\
plain 100%
-1 255 -2 65535 -2147483648 18446744073709551615 -9223372036854775808
a  b|c  ||   named|lit   ||
yes 0 %d
0x1230 0x0
-1,2 a,b,c 1,2,3,255 -3,4 5,6,-7
1,-2 +03,+04,+05 0,0x1,0x2,0x3,0x4,0x5,0x6,0xff 9223372036854775807,-1
1.0,2.0  1.00,-2.50, 3.00, 4.00 1e+100,0.5,3 1.5,-0.25,5.96046e-08,inf
1,1,1,1,1,1,1,1,2,2,2,2,2,2,2,2 7 3,3,3,3,3,3,3,3,4,4,4,4,4,4,4,4 end
1,2,3,4 5.000000,6.000000 0.1 0.5
chosen 5
"""

MISTAKES = """\
1 %d %s|
%s (null) next|
%n %y %v5hld %v16ld %99999999999d %.5000f %1.2.3d 7|
1|
%-"""


@pytest.fixture(scope="module", params=os.environ.get("TARGET_DEVICES", "CPU CUDA DSP:SIM").split())
def target(request):
    return open_device(request.param, TGRT_CUDA_LIB=STAND_IN)


def load(device, name):
    return device.compile(SOURCE, name, language="opencl", flags=["-w"])


@pytest.mark.parametrize(
    "name, expected, returned",
    [("formats", FORMATS, 0), ("mistakes", MISTAKES, -1)],
    ids=["good", "bad"],
)
def test_output_is_complete_when_a_read_returns(target, capfd, name, expected, returned):
    status = target.array(np.int32([7]), copy=True)
    load(target, name)(status, 1)
    assert status.numpy()[0] == returned
    assert capfd.readouterr() == (expected, "")


def random_conversion(rng, letters):
    flags = "".join(rng.sample("-+ #0", rng.randrange(4)))
    precision = rng.choice(["", "", ".", f".{rng.randrange(20)}"])
    return (
        f"%d [%{flags}{rng.choice(['', rng.randrange(1, 30)])}{precision}{rng.choice(letters)}]\n"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="C leaves some of the output open")
@pytest.mark.parametrize("is_float", [0, 1])
def test_numbers_are_formatted_as_by_the_c_library(cpu, capfd, is_float):
    rng, libc, count = random.Random(1), ctypes.CDLL(None), 4000
    letters = [size + letter for size in ["hh", "h", "", "l"] for letter in "diouxX"]
    values = [0, 1, 8, 255, 1 << 31, 1 << 63, (1 << 64) - 1]
    if is_float:
        letters = "aAeEfFgG"
        numbers = [0, -0.0, 0.5, 1.5, 2.5, 1e-4, 9.9999e-5, 1e5, 1e6, 0.1, 100, 5e-324, 1.96875]
        values = np.float64([*numbers, np.inf, -np.inf, np.nan]).view(np.uint64).tolist()
    formats = [random_conversion(rng, letters).encode() for _ in range(count)]
    bits = [rng.choice([rng.choice(values), rng.getrandbits(64)]) for _ in range(count)]
    expected, text = [], ctypes.create_string_buffer(512)
    for i, (format, word) in enumerate(zip(formats, bits, strict=True)):
        number = ctypes.c_double(*struct.unpack("d", struct.pack("Q", word)))
        libc.snprintf(text, len(text), format, i, number if is_float else ctypes.c_uint64(word))
        expected.append(text.value.decode().rstrip())
    table = cpu.array(np.array(formats, "S32").view(np.int8))
    load(cpu, "one_number")(table, cpu.array(np.uint64(bits)), is_float, grid=count)
    cpu.sync()
    lines = capfd.readouterr().out.splitlines()
    assert sorted(lines, key=lambda line: int(line.split()[0])) == expected


def lines_of(round, count):
    return [f"round {round} item {i} of {['even', 'odd'][i % 2]}" for i in range(count) if i % 3]


def test_a_graph_prints_whole_lines_and_launch_after_launch(target, capfd):
    kernel, recorder = load(target, "each_item"), target.record()
    for round in [recorder.scalar(), 9]:
        kernel(round, grid=Grid(20, 16), queue=recorder)
    graph = recorder.end()
    graph(1)
    graph(2)
    target.sync()
    lines = np.array(capfd.readouterr().out.splitlines()).reshape(4, -1)
    assert [sorted(part) for part in lines] == [sorted(lines_of(n, 320)) for n in [1, 9, 2, 9]]


def test_a_run_on_the_calling_thread_prints_before_it_returns(cpu, capfd):
    load(cpu, "each_item").run(4, grid=Grid(8, 16), groups=range(2))
    assert sorted(capfd.readouterr().out.splitlines()) == sorted(lines_of(4, 32))


def test_calls_that_do_not_fit_fail_and_are_reported(cpu, capfd):
    text = cpu.array(np.int8([ord("x")] * 100_000 + [0]))
    statuses, kernel = cpu.zeros(100, np.int32), load(cpu, "flood")
    kernel(statuses, text, grid=100)
    assert sorted(statuses.numpy()) == [-1] * 17 + [0] * 83
    out, err = capfd.readouterr()
    assert out == "x\n" * 83
    assert re.fullmatch(r'tgrt: kernel "flood": 17 calls of printf did not fit .*8 MiB.*\n', err)
    kernel(statuses, text, grid=2)
    cpu.sync()
    assert capfd.readouterr() == ("x\nx\n", "")


@pytest.mark.parametrize("name", ["gfx1100", "aarch64", "x86-64-windows"])
def test_it_compiles_for_targets_that_cannot_run_here(name):
    with compiling_with(OLDEST_CLANG if name == "aarch64" else "clang-19"):
        [binary] = tgrt.compile_binaries([SOURCE], name, language="opencl", flags=["-w"])
    assert "formats" in binary.entries


def test_aarch64_tells_the_address_of_a_vector_from_a_copy_of_it():
    def code(argument):
        source = f"""kernel void k(global double4 *in) {{
            float2 small = 1;
            double4 large = *in;
            printf("%% %v4lf %p %p", *in, {argument}&small, {argument}&large);
        }}"""
        [binary] = tgrt.compile_binaries([source], "aarch64", language="opencl")
        return binary.disassemble()

    assert code("") == code("(void *)(size_t)")


def test_fastrpc_maps_the_buffer():
    assert "1 passed" in run_over_fastrpc(__file__, "good", 120, TARGET_DEVICES="DSP")


def test_a_stored_kernel_prints_from_partial_groups_at_an_offset(capfd):
    stored = (Path(__file__).parents[1] / "fixtures/v1-printing-sm_52.tgbin").read_bytes()
    cuda = open_device("CUDA", TGRT_CUDA_LIB=STAND_IN)
    kernel = cuda.kernel(tgrt.Binary.from_bytes(stored), "say")
    kernel(grid=Grid(3, 2, nd_range=True, offset=7))
    cuda.sync()
    assert sorted(capfd.readouterr().out.splitlines()) == ["id 7 of 2", "id 8 of 2", "id 9 of 1"]
