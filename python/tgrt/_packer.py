"""Packs a call's arguments into an array of `tg_arg`, with a fast path for repeated calls.

Converting arguments one at a time costs several times as much as the launch itself. So after a call
has been converted that way, this module generates a function that packs arguments of the same types
with one `struct` call. That function returns None for anything unexpected or out of range, and the
caller falls back to `pack_checked`, which reports what is wrong.
"""

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _constants as tg
from . import _dtypes, _host
from ._arguments import GroupId, Local, convert
from ._buffer import Buffer
from ._image import Sampler
from ._signature import Param, integer_range, is_bfloat16, readable_dtypes

Packer = Callable[[Any], bytes | None]


class _Slot(NamedTuple):
    """Source code for packing one argument. `@` stands for its name and `#` for its position."""

    layout: str
    values: str
    guard: str = "True"


def _scalar(kind: int, layout: str, guard: str = "True") -> _Slot:
    return _Slot(f"I4x{layout}8x", f"{kind}, @", guard)


_FLOAT_MAX = (2 - 2**-23) * 2.0**127
_IS_REAL = "(type(@) is float or type(@) is int)"
_SCALARS = {
    ("int", 4): _scalar(tg.ARG_I32, "i4x"),
    ("integer", 4): _scalar(tg.ARG_I32, "i4x"),
    ("uint", 4): _scalar(tg.ARG_I32, "I4x"),
    ("int", 8): _scalar(tg.ARG_I64, "q"),
    ("integer", 8): _scalar(tg.ARG_I64, "q"),
    ("uint", 8): _scalar(tg.ARG_I64, "Q"),
    ("float", 4): _scalar(tg.ARG_F32, "d", f"{_IS_REAL} and {-_FLOAT_MAX} <= @ <= {_FLOAT_MAX}"),
    ("float", 8): _scalar(tg.ARG_F64, "d", _IS_REAL),
}


_uint16_table: list[bytes] = []


def _uint16_table_address() -> int:
    """Returns the address of a table of all 16-bit values.

    8-bit and 16-bit scalars are passed by address. Pointing into this table avoids an allocation on
    each launch.
    """
    if not _uint16_table:
        _uint16_table.append(struct.pack("<65536H", *range(65536)))
    return _host.address_of(memoryview(_uint16_table[0]))


def _narrow(param: Param) -> _Slot | None:
    if param.kind != "float":
        lowest, highest = integer_range(param)
        bits, guard = "@ & 65535", f"isinstance(@, int) and {lowest} <= @ <= {highest}"
    elif not is_bfloat16(param):
        bits, guard = "from_bytes(half(@), 'little')", _IS_REAL
    else:
        return None
    address = f"{_uint16_table_address()} + 2 * ({bits})"
    return _Slot("IIQ8x", f"{tg.ARG_BYTES}, {param.size}, {address}", guard)


def _sized(given: type, size: int) -> _Slot | None:
    """Returns the slot for a NumPy or ctypes number, whose class determines its C type."""
    is_numpy = given.__module__ == "numpy" and given.__name__ in _dtypes.FORMATS
    layout = _dtypes.FORMATS[given.__name__] if is_numpy else getattr(given, "_type_", "")
    if layout not in [*"iIlLqQfd"] or struct.calcsize(layout) != size:
        return None
    kind = "float" if layout in "fd" else "int" if layout.islower() else "uint"
    slot = _SCALARS[kind, size]
    values = slot.values if is_numpy else slot.values.replace("@", "@.value")
    return _Slot(slot.layout, values, "type(@) is types[#]")


def _slot(param: Param, given: type) -> _Slot | None:
    if issubclass(given, Buffer):
        dtypes = readable_dtypes(param)
        readable = ", ".join(map(repr, [None, *(_dtypes.CODES if dtypes is None else dtypes)]))
        return _Slot("I4xQ8x", f"{tg.ARG_BUFFER}, @._handle", f"@._dtype in {{{readable}}}")
    if given is type(None):
        return _Slot("I20x", f"{tg.ARG_BUFFER}", "@ is None")
    if given is GroupId:
        return _Slot("I4xQ8x", f"{tg.ARG_GROUP_ID}, @._axis")
    if given is Local:
        return _Slot("II16x", f"{tg.ARG_LOCAL}, @._nbytes")
    if given is Sampler:
        return _Slot("I4xQ8x", f"{tg.ARG_I32}, @._flags")
    if param.kind == "bytes":
        return _SCALARS["integer", 8] if param.dtypes else _sized(given, param.size)
    if param.size in (1, 2):
        return _narrow(param)
    return _SCALARS.get((param.kind, param.size))


def no_fast_path(args: Any) -> None:
    """A packer that always returns None, so that the caller uses `pack_checked`."""


@functools.lru_cache(maxsize=1024)
def _generate(params: tuple[Param, ...], types: tuple[type, ...]) -> Packer:
    slots = [slot for slot in map(_slot, params, types) if slot]
    if len(slots) < len(params):
        return no_fast_path
    named = [(f"a{index}", slot) for index, slot in enumerate(slots)]
    guards = [slot.guard.replace("@", name).replace("#", name[1:]) for name, slot in named]
    guards = [guard for guard in guards if guard != "True"]
    source = f"""def packer(args):
        try:
            [{", ".join(name for name, _ in named)}] = args
            if {" and ".join(guards) or True}:
                return pack({", ".join(slot.values.replace("@", name) for name, slot in named)})
        except Exception:
            pass"""
    scope: dict[str, Any] = {"pack": struct.Struct("<" + "".join(s.layout for s in slots)).pack}
    scope |= {"half": struct.Struct("<e").pack, "from_bytes": int.from_bytes, "types": types}
    # The source holds only text from this file and dtype names, never text from a kernel.
    exec(source, scope)
    packer: Packer = scope["packer"]
    return packer


def pack_checked(
    what: str, params: tuple[Param, ...] | None, args: Sequence[Any], keep: list[object]
) -> tuple[bytes, Packer]:
    """Returns the packed array, which may point into `keep`, and a fast packer for later calls."""
    if params is not None and len(params) != len(args):
        raise TypeError(f"{what} takes {len(params)} arguments, but {len(args)} were given")
    packed = []
    for index, value in enumerate(args):
        param = params[index] if params else None
        try:
            packed.append(convert(param, value, keep))
        except (TypeError, OverflowError) as error:
            declared = f"{param.type_name} {param.name}".replace("* ", "*").strip() if param else ""
            label = f"argument {index} (`{declared}`)" if declared else f"argument {index}"
            raise type(error)(f"{what}: {label} {error}") from None
    packer = no_fast_path if params is None else _generate(params, tuple(map(type, args)))
    return b"".join(packed), packer
