"""Finds and loads libtgrt, and wraps its calls to check integer ranges and raise errors."""

import ctypes
import operator
import os
from ctypes import byref, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any, TypeVar

from . import _abi, _system
from . import _constants as tg
from ._errors import Error, from_status

StrPath = str | os.PathLike[str]
_Struct = TypeVar("_Struct", bound=ctypes.Structure)
_INTEGERS = {c_uint32, c_uint64, c_int64, c_size_t}


def _locate() -> str:
    if chosen := os.environ.get("TGRT_LIB"):
        return chosen
    package = os.path.dirname(os.path.realpath(__file__))
    packaged = os.path.join(package, _system.LIBRARY)
    root = os.path.dirname(os.path.dirname(package))
    built = os.path.normpath(os.path.join(root, _system.CHECKOUT_FOLDER, _system.LIBRARY))
    is_checkout = os.path.exists(os.path.join(root, "Cargo.toml"))
    return built if is_checkout and not os.path.exists(packaged) else packaged


def _load(path: str) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(path)
        major, minor = divmod(library.tg_abi_version(), 1 << 16)
        needed = divmod(tg.ABI_VERSION, 1 << 16)
        if major != needed[0] or minor < needed[1]:
            raise OSError(f"its ABI is {major}.{minor}, and {needed[0]}.{needed[1]} is needed")
        for name, parameters in _abi.FUNCTIONS.items():
            function = getattr(library, name)
            function.argtypes, function.restype = parameters, _abi.RESULTS.get(name, ctypes.c_int32)
    except (OSError, AttributeError) as cause:
        raise ImportError(
            f"cannot use {path}: {cause}; reinstall tgrt, run `make` in a checkout, "
            f"or set TGRT_LIB to the path of {_system.LIBRARY}"
        ) from None
    return library


lib = _load(_locate())


def failure(status: int) -> Error:
    """Returns the exception for `status`, with the message of this thread's last failed call."""
    return from_status(status, decode(lib.tg_last_error() or lib.tg_status_name(status)))


def _check_range(kind: Any, value: Any) -> Any:
    """Refuses an out-of-range integer. ctypes would wrap it, turning -1 into a huge size."""
    if kind not in _INTEGERS:
        return value
    value = operator.index(value)
    if kind(value).value != value:
        sign = "a signed" if kind is c_int64 else "an unsigned"
        raise OverflowError(f"{value} does not fit {sign} {8 * ctypes.sizeof(kind)}-bit integer")
    return value


def call(function: Any, *args: Any) -> None:
    """Calls a function that returns a status, and raises an `Error` if it failed."""
    if status := function(*map(_check_range, function.argtypes, args)):
        raise failure(status)


def create(function: Any, *args: Any) -> int:
    """Calls a function whose last parameter receives a handle, and returns the handle."""
    handle = c_void_p()
    call(function, *args, byref(handle))
    return handle.value or 0


def filled(kind: type[_Struct], **fields: Any) -> _Struct:
    """Returns a struct with these fields, and with `struct_size` set if it has that field."""
    types = {field[0]: field[1] for field in kind._fields_}
    if "struct_size" in types:
        fields["struct_size"] = ctypes.sizeof(kind)
    return kind(**{name: _check_range(types[name], value) for name, value in fields.items()})


def query(function: Any, kind: type[_Struct], *args: Any) -> _Struct:
    """Calls a function whose last parameter is a struct to fill in, and returns the struct."""
    info = kind(ctypes.sizeof(kind))
    call(function, *args, byref(info))
    return info


def encode(text: StrPath | bytes, what: str) -> bytes:
    """Encodes `text` as a C string. Refuses a NUL, at which C would silently stop reading."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError(f"{what} contains a NUL character")
    return encoded


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def configure(name: str, value: StrPath | float | None) -> None:
    """Changes the setting `name`, such as "TGRT_THREADS", overriding the environment variable.

    A `value` of None removes the override.
    """
    text = str(value) if isinstance(value, (int, float)) else value
    encoded = None if text is None else encode(text, "the value")
    call(lib.tg_configure, encode(name, "the name"), encoded)
