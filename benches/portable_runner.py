"""Starts a process that compiles and times launches on libtgrt or on one OpenCL runtime.

Each has a process of its own, since the runtimes bring their own LLVM, C++ library and threads.
"""

import os
import subprocess
import sys
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from peers import OpenCL

WORKER = Path(__file__).with_name("portable_worker.py")


class Runner:
    """Starts the process, and calls its device's methods. With no `runtime`, it runs libtgrt."""

    def __init__(self, name: str, runtime: OpenCL | None = None, **settings: str) -> None:
        self.name = name
        self.connection, theirs = Pipe()
        self.process = subprocess.Popen(
            [sys.executable, WORKER, str(theirs.fileno()), "peer" if runtime else "own"],
            env=os.environ | (runtime.settings() if runtime else {}) | settings,
            pass_fds=[theirs.fileno()],
        )
        theirs.close()

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, method: str, argument: object, limit_s: float | None = None) -> tuple[Any, int]:
        """Returns the method's result, and the nanoseconds that it took."""
        self.connection.send((method, argument))
        if not self.connection.poll(limit_s):
            raise TimeoutError(f"{self.name} took over {limit_s} s")
        try:
            result, taken = self.connection.recv()
        except EOFError:
            raise RuntimeError(f"{self.name} ended with status {self.process.wait()}") from None
        if isinstance(result, RuntimeError):
            raise RuntimeError(f"{self.name}: {result}")
        return result, taken

    def time(self, launches: int) -> float:
        """Returns the nanoseconds for each launch."""
        return self.call("run", launches)[1] / launches
