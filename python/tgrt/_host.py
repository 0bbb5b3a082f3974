"""The addresses of Python objects' bytes, through the buffer protocol."""

import ctypes
from ctypes import c_int, c_void_p, py_object
from typing import Any

# Anything with the buffer protocol, which has no type before Python 3.12.
BytesLike = Any

# A Py_buffer starts with the address, and is 80 bytes long.
_PyBuffer = c_void_p * 10
_get = ctypes.PYFUNCTYPE(c_int, py_object, _PyBuffer, c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release = ctypes.PYFUNCTYPE(None, _PyBuffer)(("PyBuffer_Release", ctypes.pythonapi))


def view_of(data: BytesLike) -> memoryview:
    view = memoryview(data)
    if "O" in view.format and "O" in "".join(view.format.split(":")[::2]):
        raise TypeError("the data holds Python objects, not numbers")
    return view


def dense(view: memoryview) -> memoryview:
    """The view, or else a copy of its elements in row-major order."""
    return view if view.c_contiguous else memoryview(view.tobytes())


def address_of(view: memoryview) -> int:
    """Where a view's bytes are, for as long as it lives."""
    if not view.c_contiguous:
        raise ValueError("the memory is not contiguous and row-major; copy it first")
    described = _PyBuffer()
    _get(view, described, 0)
    address: int = described[0] or 0
    _release(described)
    return address


def view_at(address: int, size: int, owner: object) -> memoryview:
    """A view of native memory, which keeps `owner` alive."""
    memory: Any = (ctypes.c_ubyte * size).from_address(address)
    memory.owner = owner
    return memoryview(memory).cast("B")
