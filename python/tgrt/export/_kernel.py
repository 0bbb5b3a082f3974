"""Collects the C source and the arguments of one launch."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ._lengths import Length, Shape, Variable, bounds, of, product
from ._memory import Storage, View
from ._tensors import TYPES

# A wheel has the kernel library inside the package, and a checkout has it at its root.
_FOLDERS = [Path(__file__).with_name("kernels"), Path(__file__).resolve().parents[3] / "kernels"]


class Launch(NamedTuple):
    """The kernel takes the storages, the model's variables, the integers, and then group ids."""

    entry: str
    source: str
    storages: list[Storage]
    integers: list[Length]
    groups: list[Length]


class Kernel:
    """Nothing from the model's file but numbers ever enters the source."""

    def __init__(self, entry: str, variable_count: int) -> None:
        self._entry = entry
        self._variable_count = variable_count
        self._passed: list[Length] = []
        self._storages: list[Storage] = []
        self._parts: list[str] = []

    def pointer(self, storage: Storage) -> str:
        if storage not in self._storages:
            self._storages.append(storage)
        return f"p{self._storages.index(storage)}"

    def passed(self, length: Length) -> Length:
        """Returns a parameter that takes this length, so that others can share the source."""
        self._passed.append(length)
        return of(Variable(self._variable_count + len(self._passed) - 1, "", *bounds(length)))

    def element(self, view: View, index: Sequence[str]) -> str:
        """Returns an element of a view. The view is broadcast if `index` has more axes."""
        axes = zip(index[::-1], view.shape[::-1], view.strides[::-1], strict=False)
        steps = [f"({i}) * {stride}" for i, length, stride in axes if length != 1 and stride != 0]
        return f"{self.pointer(view.storage)}[{' + '.join([str(view.offset), *steps])}]"

    def define(self, **macros: object) -> None:
        self._parts += [f"#define {name} {value}" for name, value in macros.items()]

    def include(self, header: str) -> None:
        self._parts.append(f'#include "{header}"')

    def declare(self, text: str) -> None:
        self._parts.append(text)

    def function(self, result: str, name: str, parameters: str, *body: str) -> None:
        self._parts += [f"INLINE {result} {name}(PARAMETERS, {parameters}) {{", *body, "}"]

    def launch(self, out: Storage, integers: list[Length], groups: list[Length]) -> Launch:
        """`out` is the only storage that the kernel writes."""
        pointers = [
            f"{'' if each is out else 'const '}{TYPES[each.dtype][0]} *restrict p{number}"
            for number, each in enumerate(self._storages)
        ]
        variables = [f"v{number}" for number in range(self._variable_count + len(self._passed))]
        parameters = [*pointers, *(f"Index {name}" for name in variables)]
        arguments = [*map(self.pointer, self._storages), *variables]
        start = [
            '#include "start.h"',
            f"#define ENTRY {self._entry}",
            f"#define PARAMETERS {', '.join(parameters)}",
            f"#define ARGUMENTS {', '.join(arguments)}",
        ]
        return Launch(
            self._entry,
            _with_headers("\n".join(start + self._parts)),
            self._storages,
            self._passed + integers,
            groups,
        )


def split_index(number: str, shape: Shape, axes: Sequence[int]) -> dict[int, str]:
    """Returns the index along each of `axes`, of the element that has this number among them."""
    index = {}
    for i, axis in enumerate(axes):
        outer = f"{number} / larger(1, {product(shape[a] for a in axes[i + 1 :])})"
        index[axis] = f"{outer} % larger(1, {shape[axis]})" if i else outer
    return index


@functools.cache
def _header(path: Path) -> str:
    return path.read_text("utf-8").replace("#pragma once", "")


@functools.cache
def _with_headers(source: str) -> str:
    """Replaces each `#include "name"` by that file, the first time that it is named."""
    seen = set()

    def expand(text: str, folder: Path) -> str:
        def include(match: re.Match[str]) -> str:
            path = (folder / match[1]).resolve()
            if path in seen:
                return ""
            seen.add(path)
            return expand(_header(path), path.parent)

        return re.sub(r'^#include "(.*)"$', include, text, flags=re.MULTILINE)

    return expand(source, next(filter(Path.is_dir, _FOLDERS)) / "cpu/templates")
