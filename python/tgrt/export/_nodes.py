"""The few kinds of node that ONNX's operators are expressed in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._lengths import Length, Shape

Array: TypeAlias = NDArray[Any]
FLOAT, INT64, BOOL = np.dtype("float32"), np.dtype("int64"), np.dtype("bool")


@dataclass(eq=False, repr=False)
class Node:
    """A tensor that the model computes."""

    shape: Shape
    dtype: np.dtype[Any]
    sources: list[Node]

    @property
    def ndim(self) -> int:
        return len(self.shape)


# An array is known at export. Its dtype is `object` if it holds lengths.
Value: TypeAlias = Node | Array


def type_of(value: Value) -> np.dtype[Any]:
    """The type in the model. An array of lengths has it in its dtype's metadata."""
    metadata = value.dtype.metadata
    return np.dtype(metadata["type"]) if metadata else value.dtype


@dataclass(eq=False, repr=False)
class Input(Node):
    name: str


@dataclass(eq=False, repr=False)
class Constant(Node):
    array: Array


@dataclass(eq=False, repr=False)
class Reshape(Node):
    """The source's elements in the same order."""


@dataclass(eq=False, repr=False)
class Strided(Node):
    """Axis i takes steps of steps[i][1] along the source's axis steps[i][0], from `starts`."""

    steps: list[tuple[int, int]]
    starts: Sequence[Length]


@dataclass
class Element:
    """What the formula of a `Map` can use, as C expressions."""

    operands: list[str]
    index: list[str]
    # Reads the node's table at the given index.
    read: Callable[[Sequence[str]], str]


@dataclass(eq=False, repr=False)
class Map(Node):
    """Computes each element from the same element of its sources, which are broadcast.

    With `has_table`, the last source is instead read at any index. `op` is ONNX's name for it, and
    `order` fixes the order of the axes in memory.
    """

    formula: Callable[[Element], str]
    op: str = ""
    has_table: bool = False
    order: Sequence[int] | None = None

    @property
    def operands(self) -> list[Node]:
        return self.sources[:-1] if self.has_table else self.sources


@dataclass(eq=False, repr=False)
class Concat(Node):
    axis: int


@dataclass(eq=False, repr=False)
class Scatter(Node):
    """The first source, a matrix, with the rows that the second lists replaced by the third's."""


@dataclass(eq=False, repr=False)
class Head(Node):
    """A node with a kernel of its own, to which the `Map` nodes that follow it can be fused."""


@dataclass(eq=False, repr=False)
class MatMul(Head):
    """The second source is a constant matrix, or has the same leading axes as the first."""


@dataclass(eq=False, repr=False)
class Reduce(Head):
    """Keeps the reduced axes, with length 1. `op` is a key of REDUCTIONS in `_row_kernels`."""

    op: str
    axes: list[int]


@dataclass(eq=False, repr=False)
class AlongRows(Head):
    """A function of each row of the last axis. `op` is a key of ROW_FUNCTIONS in `_row_kernels`."""

    op: str
    epsilon: float = 0


class Window(NamedTuple):
    """Where a convolution or pooling reads an image. Each field has the two spatial axes."""

    size: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    padding: Sequence[Length]  # before the image


@dataclass(eq=False, repr=False)
class Pool(Head):
    """The "max" or the "sum" over each window. Axes are (image, channel, y, x)."""

    window: Window
    op: str


@dataclass(eq=False, repr=False)
class Convolution(Head):
    """The weights' axes are (output channel, input channel of its group, y, x)."""

    window: Window
    weights: Array = field(repr=False)
    groups: int
