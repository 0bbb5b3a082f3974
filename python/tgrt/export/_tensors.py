"""Builds nodes: views, and arithmetic with broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._errors import ExportError
from ._lengths import Length, Shape, bounds, product
from ._nodes import FLOAT, Constant, Element, Map, Node, Reshape, Strided, Value, type_of

# Each element type's name in C, and in a bundle.
TYPES = {
    np.dtype(name): names
    for name, names in {
        "float32": ("float", "F32"),
        "float64": ("double", "F64"),
        "bool": ("bool", "BOOL"),
        **{f"int{bits}": (f"int{bits}_t", f"I{bits}") for bits in (8, 16, 32, 64)},
        **{f"uint{bits}": (f"uint{bits}_t", f"U{bits}") for bits in (8, 16, 32, 64)},
    }.items()
}


def checked_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype not in TYPES:
        raise ExportError(f"the type {dtype} is not supported; convert the model to float32")
    return dtype


def literal(number: Any, dtype: np.dtype[Any] = FLOAT) -> str:
    """Returns a number in C, exactly."""
    if dtype.kind != "f":
        return f"(({TYPES[dtype][0]}){int(number) % 2**64}ull)"
    number = float(dtype.type(number))
    if math.isfinite(number):
        return f"({number.hex()}{'f' if dtype == FLOAT else ''})"
    return '__builtin_nanf("")' if math.isnan(number) else f"({'-' if number < 0 else ''}INFINITE)"


def node_of(value: Value) -> Node:
    if isinstance(value, Node):
        return value
    if value.dtype != object:
        return Constant(value.shape, checked_type(value.dtype), [], value)
    listed = ", ".join(map(str, value.flat))
    flat = Map(
        (value.size,), type_of(value), [], lambda e: f"((Index[]){{{listed}}})[{e.index[0]}]"
    )
    return reshape(flat, value.shape)


def floats_of(value: Value) -> Node:
    if value.dtype != FLOAT:
        raise ExportError(f"it is supported only for float32, and not for {value.dtype}")
    return node_of(value)


def reshape(value: Value, shape: Sequence[Length]) -> Node:
    node = node_of(value)
    if product(shape) != product(node.shape):
        raise ExportError("it changes the number of elements, for some lengths in the given ranges")
    return node if tuple(shape) == node.shape else Reshape(tuple(shape), node.dtype, [node])


def transpose(value: Value, order: Sequence[int]) -> Node:
    node = node_of(value)
    if list(order) == list(range(node.ndim)):
        return node
    shape = tuple(node.shape[axis] for axis in order)
    return Strided(shape, node.dtype, [node], [(axis, 1) for axis in order], [0] * node.ndim)


def swap_axes(value: Value, a: int, b: int) -> Node:
    order = list(range(value.ndim))
    order[a], order[b] = order[b], order[a]
    return transpose(value, order)


def part(value: Value, axis: int, start: Length, length: Length, step: int = 1) -> Node:
    """Returns `length` elements along one axis."""
    node = node_of(value)
    shape, starts = list(node.shape), list[Length]([0] * node.ndim)
    steps = [(each, 1) for each in range(node.ndim)]
    if bounds(length)[0] < 0:
        raise ExportError("it gives a negative length, for some lengths in the given ranges")
    shape[axis], starts[axis], steps[axis] = length, start, (axis, step)
    return Strided(tuple(shape), node.dtype, [node], steps, starts)


def common_shape(*shapes: Shape) -> Shape:
    """Broadcasts shapes against each other."""
    rank = max(map(len, shapes))
    result: list[Length] = []
    for lengths in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        different = {length for length in lengths if length != 1} or {1}
        if len(different) > 1:
            ranges = " and ".join("{}..{}".format(*bounds(length)) for length in different)
            raise ExportError(
                f"it needs equal lengths, but has {ranges}; if two dynamic axes are always equal, "
                "say so with --dim ONE=OTHER"
            )
        result.append(different.pop())
    return tuple(result)


def broadcast(value: Value, shape: Shape) -> Node:
    node = reshape(value, (1,) * (len(shape) - value.ndim) + value.shape)
    if node.shape == shape:
        return node
    steps = [(axis, int(length != 1)) for axis, length in enumerate(node.shape)]
    return Strided(shape, node.dtype, [node], steps, [0] * node.ndim)


def apply(formula: str, *values: Value, dtype: np.dtype[Any] | None = None, op: str = "") -> Node:
    """Applies a C expression, in which {0} is an element of the first value, and so on."""
    nodes = list(map(node_of, values))
    shape = common_shape(*(node.shape for node in nodes))
    dtype = nodes[0].dtype if dtype is None else dtype
    return Map(shape, dtype, nodes, lambda element: formula.format(*element.operands), op)


def look_up(
    table: Value, shape: Sequence[Length], formula: Callable[[Element], str], *operands: Value
) -> Map:
    """Returns a node whose formula can read `table` at any index."""
    sources = [*map(node_of, operands), node_of(table)]
    return Map(tuple(shape), sources[-1].dtype, sources, formula, has_table=True)


def along_axis(value: Value, axis: int, rank: int) -> Node:
    """Reshapes a value so that its axes start at `axis`, when it is broadcast to `rank` axes."""
    ones = (1,) * (rank - axis - value.ndim)
    if isinstance(value, Node):
        return reshape(value, value.shape + ones)
    return node_of(value.reshape(value.shape + ones))
