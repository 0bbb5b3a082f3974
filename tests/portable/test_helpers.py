"""Ordinary C that needs the compiler's helper functions links and runs."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import NEWEST_CLANG, STAND_IN, ZIG, compiling_with, open_device

import tgrt

HELPERS = (Path(__file__).parent / "kernels/helpers.c").read_text()
FLAGS = [[], ["-O0", "-fstack-protector-all"], ["-ffast-math"]]


@pytest.mark.parametrize(
    ("name", "compiler"),
    [
        ("CPU", "clang-19"),
        ("CPU", "gcc"),
        ("CPU", NEWEST_CLANG),
        ("CPU", ZIG),
        ("LLVM", "clang-19"),
        ("DSP:SIM", "clang-19"),
        ("DSP:SIM", NEWEST_CLANG),
    ],
)
def test_helper_functions_link_and_give_right_results(name, compiler):
    device = open_device(name)
    with compiling_with(compiler):
        for flags in FLAGS:
            line = device.array(np.int32([-1]))
            device.compile(HELPERS, "k", language="c", flags=["-w", *flags])(line)
            assert line.numpy()[0] == 0, flags


def test_opencl_c_for_cuda_divides_128_bits_with_no_library():
    cuda = open_device("CUDA", TGRT_CUDA_LIB=STAND_IN)
    source = """kernel void k(global ulong *x) {
        unsigned __int128 wide = (unsigned __int128)x[0] << 64 | x[1];
        x[0] = wide / x[2], x[1] = wide % x[2];
    }"""
    x = cuda.array(np.uint64([5, 7, 1000]))
    cuda.compile(source, "k", language="opencl")(x)
    assert tuple(x.numpy()[:2].tolist()) == divmod((5 << 64) + 7, 1000)


REGISTERING = '''
import gc, os, sys, tgrt
source = """#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static void at_exit(void) { write(1, "exit ", 5); }
static void at_fork(void) { write(1, "fork ", 5); }
void k(void) { atexit(at_exit); at_quick_exit(at_fork); pthread_atfork(at_fork, 0, 0); }"""
def fork():
    os.wait() if os.fork() else os._exit(0)
with tgrt.Device("CPU") as cpu:
    kernel = cpu.compile(source, "k", flags=["-w"])
    kernel()
    cpu.sync()
    fork()
    del kernel
del cpu
gc.collect()
os.write(1, b"freed ")
fork()
'''


def test_a_kernels_exit_and_fork_handlers_are_removed_when_it_is_unloaded():
    env = os.environ | {"PYTHONPATH": str(Path(tgrt.__file__).parent.parent)}
    command = [sys.executable, "-c", REGISTERING]
    printed = subprocess.check_output(command, env=env, text=True, timeout=60)
    assert printed == "fork exit freed "
