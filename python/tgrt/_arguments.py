"""Converts one Python value to a `tg_arg`, checking it against the kernel parameter's type."""

import math
import operator
import struct
from typing import Any

from . import _constants as tg
from . import _dtypes, _host
from ._buffer import Buffer
from ._image import Sampler
from ._signature import Param, integer_range, is_bfloat16, readable_dtypes

# The layout of a `tg_arg`: kind, size, value, and an offset that is always 0.
INTEGER_ARG = struct.Struct("<IIQ8x")
_FLOAT_ARG = struct.Struct("<IId8x")
# An "untyped buffer" is a graph parameter whose recorded uses have no dtype in common.
_BUFFER_KINDS = ("buffer", "image", "untyped buffer")


class GroupId:
    """A kernel argument that passes each group its own index along `axis` (0, 1 or 2)."""

    def __init__(self, axis: int = 0) -> None:
        if operator.index(axis) not in (0, 1, 2):
            raise ValueError(f"the axis is {axis}, but must be 0, 1 or 2")
        self._axis = axis


class Local:
    """A kernel argument that gives an OpenCL `local` pointer `nbytes` of memory in each group."""

    def __init__(self, nbytes: int) -> None:
        if not 0 <= operator.index(nbytes) < 1 << 32:
            raise OverflowError(f"{nbytes} bytes of local memory is out of range")
        self._nbytes = nbytes


class Placeholder:
    """A scalar that gets its value when a graph is replayed."""

    _index: int


def convert(param: Param | None, value: Any, keep: list[object]) -> bytes:
    """Returns the packed `tg_arg` for `value`. `param` is None if the kernel has no signature.

    The result may point into objects that this function appends to `keep`, so the caller must hold
    `keep` until the launch call returns. The caller puts the argument's name before any error
    message.
    """
    if isinstance(value, Buffer) or value is None:
        return _buffer(param, value)
    if isinstance(value, GroupId):
        return INTEGER_ARG.pack(tg.ARG_GROUP_ID, 0, value._axis)
    if isinstance(value, Local):
        return INTEGER_ARG.pack(tg.ARG_LOCAL, value._nbytes, 0)
    if isinstance(value, Sampler) and (param is None or param.kind == "sampler"):
        return INTEGER_ARG.pack(tg.ARG_I32, 0, value._flags)
    if isinstance(value, Placeholder):
        return INTEGER_ARG.pack(tg.ARG_PARAM, 0, value._index)
    if param and param.kind == "bytes" and param.dtypes:
        # The signature records a 64-bit integer or a pointer, without saying which.
        param = param._replace(kind="integer")
    if param is None or param.kind == "bytes":
        return _untyped(param, value, keep)
    if param.kind == "image":
        raise _mismatch("an image, such as Device.image makes", value)
    if param.kind == "sampler" and not isinstance(_number(value), int):
        raise _mismatch("a tgrt.Sampler", value)
    if param.kind in _BUFFER_KINDS:
        raise _mismatch("a tgrt.Buffer, such as Device.array makes", value)
    if param.kind == "local":
        raise _mismatch("a tgrt.Local", value)
    if isinstance(value, bytes):
        return _raw(value, keep)
    return (_float if param.kind == "float" else _integer)(param, _number(value), keep)


def _mismatch(expected: str, value: object) -> TypeError:
    return TypeError(f"takes {expected}, not {type(value).__name__}")


def _buffer(param: Param | None, buffer: Buffer | None) -> bytes:
    if param and param.kind not in (*_BUFFER_KINDS, "bytes"):
        expected = {"local": "a tgrt.Local", "sampler": "a tgrt.Sampler"}
        raise _mismatch(expected.get(param.kind, "a number"), buffer)
    if buffer is None:
        return INTEGER_ARG.pack(tg.ARG_BUFFER, 0, 0)
    readable = readable_dtypes(param) if param else None
    if readable is not None and buffer._dtype not in (None, *readable):
        wanted = f"an array of {readable[0]}" if readable else "bytes that hold several dtypes"
        raise TypeError(
            f"takes {wanted}, not {buffer._dtype}; "
            "convert it, or pass its view() to reinterpret the bytes"
        )
    return INTEGER_ARG.pack(tg.ARG_BUFFER, 0, buffer._handle)


def _sized_scalar(value: Any) -> tuple[str, Any] | None:
    """Returns the dtype and value of a NumPy or ctypes number, or None for any other object."""
    try:
        view = memoryview(value)
        dtype = _dtypes.of_view(view)
    except TypeError:
        return None
    if view.ndim or dtype not in _dtypes.FORMATS:
        return None
    return dtype, struct.unpack(_dtypes.FORMATS[dtype], view.tobytes())[0]


def _number(value: Any) -> Any:
    sized = None if isinstance(value, int | float) else _sized_scalar(value)
    return sized[1] if sized else value


def _integer(param: Param, value: Any, keep: list[object]) -> bytes:
    if not isinstance(value, int):
        raise _mismatch("an integer", value)
    lowest, highest = integer_range(param)
    if not lowest <= value <= highest:
        raise OverflowError(f"takes {lowest} to {highest}, not {value}")
    word = value & (1 << 8 * param.size) - 1
    if param.size not in (4, 8):
        return _raw(word.to_bytes(param.size, "little"), keep)
    return INTEGER_ARG.pack(tg.ARG_I32 if param.size == 4 else tg.ARG_I64, 0, word)


def _float(param: Param, value: Any, keep: list[object]) -> bytes:
    if not isinstance(value, int | float):
        raise _mismatch("a real number", value)
    try:
        value = float(value)
        if param.size == 2:
            bits = _bfloat16(value) if is_bfloat16(param) else struct.pack("<e", value)
            return _raw(bits, keep)
        if param.size == 4:
            struct.pack("<f", value)
    except OverflowError:
        raise OverflowError(f"takes a {8 * param.size}-bit float; {value} is too large") from None
    return _FLOAT_ARG.pack(tg.ARG_F32 if param.size == 4 else tg.ARG_F64, 0, value)


def _bfloat16(value: float) -> bytes:
    # Round the double directly to nearest even. Converting to float32 first would round twice.
    (bits,) = struct.unpack("<Q", struct.pack("<d", value))
    if not math.isnan(value):
        bits = (bits + (1 << 44) - 1 + (bits >> 45 & 1)) >> 45 << 45
    return struct.pack("<f", *struct.unpack("<d", struct.pack("<Q", bits)))[2:]


def _untyped(param: Param | None, value: Any, keep: list[object]) -> bytes:
    """Converts an argument for a parameter of unknown type, using the value's own type."""
    if sized := _sized_scalar(value):
        dtype, number = sized
        stated = Param("", "", dtype.rstrip("0123456789"), _dtypes.size_of(dtype, 1))
        return convert(stated, number, keep)
    if isinstance(value, int | float):
        raise TypeError(_ambiguous_number_message(param, value))
    try:
        return _raw(_host.view_of(value).tobytes(), keep)
    except TypeError:
        raise _mismatch("bytes, or a NumPy or ctypes value of the right type", value) from None


def _ambiguous_number_message(param: Param | None, value: float) -> str:
    """Returns the error message for a Python number passed to a parameter of unknown type."""
    size = param.size if param else 4
    # PTX types such as `.b32` start with a dot, and give only a size.
    is_declared = param and param.type_name and not param.type_name.startswith(".")
    if is_declared or size not in (1, 2, 4, 8):
        return f"takes {size} bytes, not a number; pass bytes, or a NumPy or ctypes value"
    number = f"np.int{8 * size}({value})" if isinstance(value, int) else None
    number = number or f"np.float{8 * max(size, 2)}({value})"
    return (
        f"is not known to be an integer or a float, so {value} is ambiguous; "
        f"pass a NumPy or ctypes value of the kernel's own type, such as {number}, or bytes"
    )


def _raw(data: bytes, keep: list[object]) -> bytes:
    keep.append(data)
    return INTEGER_ARG.pack(tg.ARG_BYTES, len(data), _host.address_of(memoryview(data)))
