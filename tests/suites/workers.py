"""Runs checks in another process, so that a crash or a hang fails one check and not the run."""

import contextlib
import functools
import multiprocessing
import os
import signal
from pathlib import Path
from unittest import mock

import tgrt

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / "build/tools"
# Each peer's folder in TOOLS.
PEERS = {"PoCL": "pocl", "Intel": "intel-opencl"}


def environment(target):
    """Returns the variables that select the driver of a device or a peer."""
    if target in PEERS:
        prefix = TOOLS.resolve() / PEERS[target]
        # Otherwise NumPy would load the system's C++ library first, which is too old for the peers.
        newer = str(prefix / "lib/libstdc++.so.6")
        return {"OCL_ICD_VENDORS": str(prefix / "etc/OpenCL/vendors"), "LD_PRELOAD": newer}
    return {"TGRT_CUDA_LIB": str(ROOT / "build/sim/libcuda.so.1")}


@functools.cache
def device(target):
    return tgrt.Device("CL" if target in PEERS else target)


@functools.lru_cache(maxsize=1)
def build(target, source, flags):
    """Compiles OpenCL C. AMD GPUs have no emulator, so for HIP this names a GPU and opens none."""
    compiled_for = "gfx1100" if target == "HIP" else device(target)
    return tgrt.compile_binaries([source], compiled_for, language="opencl", flags=flags)[0]


def _serve(connection, target):
    # The group lets the parent end the compilers and emulators together with this process.
    os.setpgid(0, 0)
    # Kernels print, and the peers print their compilers' errors.
    for stream in (1, 2) if target in PEERS else (1,):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    with contextlib.suppress(EOFError):
        while True:
            check, args = connection.recv()
            try:
                check(target, *args)
                connection.send(None)
            except Exception as error:
                if isinstance(error, tgrt.DeviceFaultError):
                    device.cache_clear()
                connection.send(f"{type(error).__name__}: {error}")


class Worker(contextlib.AbstractContextManager):
    """A process that runs checks on one target. After a crash or a hang, a new one takes over."""

    def __init__(self, target):
        self.target, self._process = target, None

    def failure(self, check, *args, timeout=600):
        """Calls `check(target, *args)`. Returns why it failed, or None if it returned."""
        if not self._process:
            context = multiprocessing.get_context("spawn")
            self._connection, other_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(other_end, self.target))
            with mock.patch.dict(os.environ, environment(self.target)):
                self._process.start()
            other_end.close()
        try:
            self._connection.send((check, args))
            if self._connection.poll(timeout):
                return self._connection.recv()
        except (EOFError, ConnectionError):
            return f"the process ended with status {self._stop()}"
        self._stop()
        return f"no result after {timeout} seconds"

    def _stop(self):
        process, self._process = self._process, None
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
        return process.exitcode

    def __exit__(self, kind, *_):
        if self._process and not kind:
            self._connection.close()
            self._process.join(5)
        if self._process:
            self._stop()
