"""Compile and run kernels on any device.

Open a `Device`, make arrays with `Device.array`, compile a `Kernel` with `Device.compile`, and call
the kernel to launch it. Objects free themselves; `close` or a `with` block frees them sooner. All
objects are thread-safe. A failure in the library raises a subclass of `Error`.
"""

from ._arguments import GroupId, Local
from ._binary import Binary, compile_binaries
from ._buffer import Array, Buffer, BufferInfo
from ._bundle import Bundle, Instance
from ._device import Device, devices
from ._errors import (
    CancelledError,
    CompileError,
    DeviceFaultError,
    Error,
    FileError,
    InvalidArgumentError,
    InvalidHandleError,
    NotFoundError,
    OutOfMemoryError,
    TimedOutError,
    UnavailableError,
    UnsupportedError,
)
from ._graph import Graph, Recorder, Scalar
from ._grid import Grid
from ._image import Sampler
from ._info import DeviceInfo, PoolInfo
from ._kernel import Kernel
from ._library import configure
from ._loader import Tensors, load
from ._log import forward_logs
from ._ports import BundleTensor
from ._queue import Queue
from ._signal import Signal, Timestamp
from ._signature import Param

__all__ = [
    "Array",
    "Binary",
    "Buffer",
    "BufferInfo",
    "Bundle",
    "BundleTensor",
    "CancelledError",
    "CompileError",
    "Device",
    "DeviceFaultError",
    "DeviceInfo",
    "Error",
    "FileError",
    "Graph",
    "Grid",
    "GroupId",
    "Instance",
    "InvalidArgumentError",
    "InvalidHandleError",
    "Kernel",
    "Local",
    "NotFoundError",
    "OutOfMemoryError",
    "Param",
    "PoolInfo",
    "Queue",
    "Recorder",
    "Sampler",
    "Scalar",
    "Signal",
    "Tensors",
    "TimedOutError",
    "Timestamp",
    "UnavailableError",
    "UnsupportedError",
    "compile_binaries",
    "configure",
    "devices",
    "forward_logs",
    "load",
]

# Tracebacks, `help` and pickles then show `tgrt.Device` rather than `tgrt._device.Device`.
for _name in __all__:
    globals()[_name].__module__ = __name__
