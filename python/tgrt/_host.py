"""Finds the address of a Python object's bytes through the buffer protocol."""

import ctypes
from ctypes import c_int, c_void_p, py_object
from typing import Any

# Anything with the buffer protocol, which has no type before Python 3.12.
BytesLike = Any

# A Py_buffer is 80 bytes long, and its first field is the address.
_PyBuffer = c_void_p * 10
_get = ctypes.PYFUNCTYPE(c_int, py_object, _PyBuffer, c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release = ctypes.PYFUNCTYPE(None, _PyBuffer)(("PyBuffer_Release", ctypes.pythonapi))


def view_of(data: BytesLike) -> memoryview:
    """Returns a memoryview of `data`, refusing data whose elements are Python object pointers."""
    view = memoryview(data)
    if "O" in view.format and "O" in "".join(view.format.split(":")[::2]):
        raise TypeError("the data holds Python objects, not numbers")
    return view


def dense(view: memoryview) -> memoryview:
    """Returns `view` if it is contiguous and row-major, or else a copy that is."""
    return view if view.c_contiguous else memoryview(view.tobytes())


def address_of(view: memoryview) -> int:
    """Returns the address of the view's bytes, which is valid while the view is alive."""
    if not view.c_contiguous:
        raise ValueError("the memory is not contiguous and row-major; copy it first")
    described = _PyBuffer()
    _get(view, described, 0)
    address: int = described[0] or 0
    _release(described)
    return address


def view_at(address: int, size: int, owner: object) -> memoryview:
    """Returns a view of native memory that keeps `owner` alive."""
    memory: Any = (ctypes.c_ubyte * size).from_address(address)
    memory.owner = owner
    return memoryview(memory).cast("B")
