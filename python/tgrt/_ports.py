"""A bundle function's inputs, outputs and variables, and the checks of a call's arguments."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from . import _abi
from . import _constants as tg
from ._library import encode

Shape = tuple[int, ...]


class BundleTensor(NamedTuple):
    """Describes one tensor of a bundle.

    A tensor whose `role` is "input", "output" or "variable" belongs to the function named by
    `function`. The roles "state", "weight" and "arena" are shared by all functions, and their
    `name` may be empty. `range` is a variable's minimum and maximum.

    `shape` and `nbytes` are the largest that the tensor can have. `axes` has, for each axis, its
    fixed length, the name of the variable that is its length, or None if its length is computed.
    """

    name: str
    role: str
    function: str | None
    dtype: str
    shape: Shape
    nbytes: int
    range: tuple[int, int] | None
    axes: tuple[int | str | None, ...]


class Ports:
    """The tensors of one function, with what each call needs worked out in advance."""

    def __init__(self, function: str, tensors: Iterable[BundleTensor]) -> None:
        self.function = c_name(function)
        self.by_name = {port.name: port for port in tensors if port.function == function}
        self.c_names = {name: c_name(name) for name in self.by_name}
        self.inputs, self.outputs, self.variables = (
            [port for port in self.by_name.values() if port.role == role]
            for role in ("input", "output", "variable")
        )
        self.is_dynamic = any(map(is_dynamic, self.by_name.values()))
        self._accepted = {port.name for port in self.inputs + self.variables}
        axes = {axis for port in self.inputs for axis in port.axes}
        self._required = {name for name in self._accepted if name not in axes}
        self._ranges = {port.name: port.range for port in self.variables if port.range}

    def check_names(self, given: Mapping[str, Any]) -> None:
        if not self._required <= given.keys() <= self._accepted:
            wanted = [name for name in self.by_name if name in self._required]
            optional = [name for name in self.by_name if name in self._accepted - self._required]
            also = f" and optionally {optional}" if optional else ""
            raise TypeError(f"the function takes {wanted}{also}, but was given {list(given)}")

    def infer(self, given: Mapping[str, Any], shapes: Mapping[str, Shape]) -> dict[str, int]:
        """Checks the inputs' shapes, except computed lengths, and returns each variable's value."""
        values = {v.name: integer(v, given[v.name]) for v in self.variables if v.name in given}
        for port in self.inputs:
            shape = shapes[port.name]
            if len(shape) != len(port.axes):
                raise ValueError(f"{expectation(port)}, not {port.dtype}{list(shape)}")
            for index, axis in enumerate(port.axes):
                length = shape[index]
                if isinstance(axis, str):
                    low, high = self._ranges[axis]
                    if not low <= length <= high or length > port.shape[index]:
                        raise ValueError(
                            f"{axis_has(port, index, length)}, outside the range of {axis!r}, "
                            f"{max(low, 0)} to {min(high, port.shape[index])}"
                        )
                    if values.setdefault(axis, length) != length:
                        raise ValueError(
                            f"{axis_has(port, index, length)}, but {axis!r} is {values[axis]}, "
                            f"from {self._source(axis, given)}"
                        )
                elif axis is not None and axis != length:
                    raise ValueError(f"{expectation(port)}, not {port.dtype}{list(shape)}")
        return values

    def _source(self, variable: str, given: Mapping[str, Any]) -> str:
        if variable in given:
            return "its own argument"
        first = next(port for port in self.inputs if variable in port.axes)
        return f"axis {first.axes.index(variable)} of {first.name!r}"

    def bindings(self, variables: Mapping[str, int], buffers: list[BundleTensor]) -> Any:
        """Returns a C array that binds `variables`, then `buffers`, whose handles are not set."""
        array = (_abi.tg_binding * (len(variables) + len(buffers)))()
        for index, (name, number) in enumerate(variables.items()):
            binding = array[index]
            binding.name, argument = self.c_names[name], binding.value
            argument.kind, argument.value.i = tg.ARG_I64, number
        for index, port in enumerate(buffers, len(variables)):
            binding = array[index]
            binding.name, binding.value.kind = self.c_names[port.name], tg.ARG_BUFFER
        return array


def c_name(name: str | None) -> bytes | None:
    return None if name is None else encode(name.encode(), "the name")


def is_dynamic(tensor: BundleTensor) -> bool:
    return tensor.axes != tensor.shape


def axis_has(port: BundleTensor, index: int, length: int) -> str:
    return f"axis {index} of input {port.name!r} has length {length}"


def expectation(port: BundleTensor) -> str:
    axes = ", ".join("?" if axis is None else str(axis) for axis in port.axes)
    what = "an integer" if port.role == "variable" else f"{port.dtype}[{axes}]"
    return f"{port.role} {port.name!r} takes {what}"


def integer(variable: BundleTensor, value: Any) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{expectation(variable)}, not {type(value).__name__}")
    number = operator.index(value)
    if not -(1 << 63) <= number < 1 << 63:
        raise OverflowError(f"{number} does not fit a signed 64-bit integer")
    return number
