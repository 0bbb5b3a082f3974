"""Describes a kernel's parameters: their types, and the values that each accepts."""

from typing import NamedTuple

from . import _constants as tg

_KINDS = {
    tg.ARG_BUFFER: "buffer",
    tg.ARG_LOCAL: "local",
}
_SCALAR_KINDS = {tg.PARAM_SIGNED: "int", tg.PARAM_UNSIGNED: "uint", tg.PARAM_FLOAT: "float"}


class Param(NamedTuple):
    """One parameter in a kernel's signature.

    `kind` is "buffer", "image", "sampler", "local", "int", "uint", "integer" (of unknown sign),
    "bool", "float", or "bytes" for a struct, a vector or a value whose type is not recorded. `size`
    is the parameter's size in bytes. `alignment` and `read_only` describe the memory that a buffer
    parameter points to.

    For a buffer, `dtypes` lists the array dtypes that it accepts, the declared one first. For a
    number, it holds the number's dtype. It is empty if every dtype is accepted, or if the compiled
    code does not record the type.
    """

    name: str
    type_name: str
    kind: str
    size: int
    alignment: int = 1
    read_only: bool = False
    dtypes: tuple[str, ...] = ()


def kind_of(arg_kind: int, flags: int, size: int, dtypes: tuple[str, ...]) -> str:
    """Returns `Param.kind` for the fields of a `tg_param_info`."""
    if flags & tg.PARAM_IMAGE:
        return "image"
    if flags & tg.PARAM_SAMPLER:
        return "sampler"
    if flags & tg.PARAM_UNSIGNED and dtypes == ("bool",):
        return "bool"
    is_narrow_integer = dtypes and size < 4
    unflagged = "bytes" if arg_kind == tg.ARG_BYTES and not is_narrow_integer else "integer"
    return _KINDS.get(arg_kind) or _SCALAR_KINDS.get(flags, unflagged)


def integer_range(param: Param) -> tuple[int, int]:
    """Returns the smallest and largest values that an integer parameter accepts."""
    bits = 1 if param.kind == "bool" else 8 * param.size
    lowest = 0 if param.kind in ("uint", "bool") else -(1 << bits - 1)
    return lowest, (1 << (bits - 1 if param.kind == "int" else bits)) - 1


def readable_dtypes(param: Param) -> tuple[str, ...] | None:
    """Returns the array dtypes that `param` accepts, or None if it accepts all of them."""
    if param.kind == "untyped buffer":
        return ()
    return param.dtypes if param.kind == "buffer" and param.dtypes else None


def is_bfloat16(param: Param) -> bool:
    return param.dtypes == ("bfloat16",)
