"""Compile and run kernels on any device. Start with `Device`."""

from ._arguments import GroupId, Local, Param
from ._binary import Binary, compile_binaries
from ._buffer import Array, Buffer, BufferInfo
from ._bundle import Bundle, BundleTensor, Instance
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
from ._info import DeviceInfo, PoolInfo
from ._kernel import Kernel
from ._library import configure
from ._loading import Tensors, load
from ._queue import Queue
from ._signal import Signal, Timestamp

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
    "load",
]

# So that tracebacks, help and pickles use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
