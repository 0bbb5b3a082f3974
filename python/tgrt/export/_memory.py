"""Where tensors are in memory, and the views that need no copy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ._lengths import Length, Shape, largest, product
from ._nodes import Array, Strided

CHANNELS_LAST = [0, 2, 3, 1]


@dataclass(eq=False)
class Storage:
    """Memory with one role in the bundle: "input", "output", "weight" or "arena"."""

    role: str
    dtype: np.dtype[Any]
    shape: Shape
    name: str = ""
    data: Array | None = None

    @property
    def most_bytes(self) -> int:
        return largest(product(self.shape)) * self.dtype.itemsize


class View(NamedTuple):
    """A tensor in a storage. The offset and the strides count elements."""

    storage: Storage
    shape: Shape
    strides: Shape
    offset: Length = 0

    @property
    def order(self) -> list[int]:
        """The axes from the outermost in memory to the innermost."""
        return sorted(range(len(self.shape)), key=lambda axis: -abs(largest(self.strides[axis])))

    def is_dense_along(self, axis: int) -> bool:
        return self.strides[axis] == 1 or self.shape[axis] == 1

    def strided(self, node: Strided) -> View:
        strides = tuple(self.strides[axis] * step for axis, step in node.steps)
        skipped = sum(
            start * stride for start, stride in zip(node.starts, self.strides, strict=True)
        )
        return View(self.storage, node.shape, strides, self.offset + skipped)

    def reshaped(self, shape: Shape) -> View | None:
        """Returns None if no strides give the elements in that shape."""
        strides: list[Length] = [0] * len(shape)
        axes = [axis for axis, length in enumerate(shape) if length != 1]
        for length, stride in self._even_runs() if product(shape) != 0 else []:
            covered: Length = 1
            while covered != length:
                if not axes:
                    return None
                axis = axes.pop()
                strides[axis], covered = stride * covered, covered * shape[axis]
        return View(self.storage, shape, tuple(strides), self.offset)

    def _even_runs(self) -> list[tuple[Length, Length]]:
        """Merges neighbouring axes that one stride covers, from the last axis back."""
        runs: list[tuple[Length, Length]] = []
        for length, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if runs and stride == runs[-1][0] * runs[-1][1]:
                runs[-1] = runs[-1][0] * length, runs[-1][1]
            elif length != 1:
                runs.append((length, stride))
        return runs


def dense(storage: Storage, order: Sequence[int] | None = None) -> View:
    """Returns all of a storage, with its axes in memory in the given order."""
    shape = storage.shape
    order = range(len(shape)) if order is None else order
    strides = {axis: product(shape[a] for a in order[i + 1 :]) for i, axis in enumerate(order)}
    return View(storage, shape, tuple(strides[axis] for axis in range(len(shape))))


def weight(array: Array) -> View:
    return dense(Storage("weight", array.dtype, array.shape, data=array))
