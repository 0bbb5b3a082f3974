"""Runs the random kernels of differential_kernels.py on a device, and compares what they wrote.

As a program, it runs the kernels on its standard input on PoCL 7, which needs its own process
because the other tests load the system's PoCL.
"""

import ctypes
import functools
import mmap
import os
import pickle
import random
import subprocess
import sys
from array import array
from pathlib import Path

from differential_kernels import COUNTERS, RESULTS, source_of
from differential_values import INPUT_BYTES, MAX_ITEMS, PLANE_BYTES, PLANES

import tgrt

POCL = Path(__file__).parents[2] / "build/tools/pocl"
OUTPUTS = {"out": 8 * RESULTS * MAX_ITEMS, "planes": PLANES * PLANE_BYTES, "counters": 4 * COUNTERS}


def between_unmapped_pages(data):
    margin = 1 << 16
    memory = mmap.mmap(-1, len(data) + 2 * margin)
    memory[margin:-margin] = data
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for address in start, start + margin + len(data):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), ctypes.c_size_t(margin), 0) == 0
    return memoryview(memory)[margin:-margin]


@functools.cache
def input_data():
    numbers = random.Random(0)
    reals = [numbers.randrange(-4000, 4000) / 16 for _ in range(4099)] * 64
    parts = numbers.randbytes(INPUT_BYTES), array("f", reals), array("d", reals)
    return [bytes(part)[:INPUT_BYTES] for part in parts]


def upload(device, data):
    buffer = device.alloc(len(data))
    buffer.write(data)
    return buffer


def load(device, kernels, flags=(), target=None):
    [binary] = tgrt.compile_binaries(
        [source_of(kernels)], target or device, language="opencl", flags=flags
    )
    return [device.kernel(binary, kernel.name) for kernel in kernels]


def results(device, kernel, loaded):
    """Returns the bytes of each output, for each of the kernel's grids."""
    if device.name in ("CPU", "LLVM") and os.name == "posix":
        inputs = [device.wrap(between_unmapped_pages(data)) for data in input_data()]
    else:
        inputs = [upload(device, data) for data in input_data()]
    found, numbers = {}, random.Random(kernel.name)
    for index, (counts, local) in enumerate(kernel.grids):
        outputs = {name: upload(device, b"\x40" * nbytes) for name, nbytes in OUTPUTS.items()}
        u, almost = numbers.randrange(1 << 32), (1 << 32) - numbers.randrange(1, 12)
        grid = tgrt.Grid(counts, local, items=not local)
        loaded(*outputs.values(), *inputs, tgrt.Local(4 * 256), u, almost, grid=grid)
        for name, buffer in outputs.items():
            found[f"{name} of launch {index}, {counts} by {local}, u={u}"] = bytes(buffer.read())
    return found


def difference(got, expected):
    """Describes the first difference between two kernels' results, or returns None."""
    for name, data in expected.items():
        if got[name] != data:
            ours, theirs = (array("Q", side) for side in (got[name], data))
            wrong = [at for at in range(len(ours)) if ours[at] != theirs[at]]
            at = wrong[0]
            return f"{name}: 64-bit words {wrong[:8]} differ; {ours[at]:#x} is not {theirs[at]:#x}"
    return None


def on_pocl(kernels):
    """Returns the `results` of each kernel."""
    settings = {
        "OCL_ICD_VENDORS": str(POCL / "etc/OpenCL/vendors"),
        # The default method takes exponential time over conditional barriers.
        "POCL_WORK_GROUP_METHOD": "cbs",
        "POCL_WORK_GROUP_SPECIALIZATION": "0",
        "PYTHONPATH": str(Path(tgrt.__file__).parents[1]),
    }
    command, request = [sys.executable, __file__], pickle.dumps(kernels)
    done = subprocess.run(
        command, input=request, env=os.environ | settings, capture_output=True, timeout=600
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def main():
    kernels, device = pickle.load(sys.stdin.buffer), tgrt.Device("CL")
    pairs = zip(kernels, load(device, kernels, ["-w"]), strict=True)
    pickle.dump([results(device, *pair) for pair in pairs], sys.stdout.buffer)


if __name__ == "__main__":
    main()
