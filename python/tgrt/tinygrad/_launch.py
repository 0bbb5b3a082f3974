"""Describes how to launch a tinygrad program: its grid, and the order of its arguments."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tinygrad.uop.ops import UOp

import tgrt

# A threaded CPU kernel takes the index of its slice as a variable of this name.
_CORE = "core_id"
GROUP = tgrt.GroupId(0)


class Launch(NamedTuple):
    """The kernel's arguments are `buffers`, then `scalars`. A grid size may be symbolic."""

    entry: str
    # Positions among the call's buffers.
    buffers: tuple[int, ...]
    # The subset of `buffers` that the kernel writes.
    written: tuple[int, ...]
    # Each is either a variable, whose `dtype` gives its width, or `GROUP`.
    scalars: tuple[Any, ...]
    groups: tuple[Any, ...]
    local: tuple[Any, ...]


def launch_of(program: UOp) -> Launch:
    info = program.arg
    scalars = tuple(GROUP if variable.expr == _CORE else variable for variable in info.vars)
    local = info.local_size or (1, 1, 1)
    return Launch(info.function_name, info.globals, info.outs, scalars, info.global_size, local)


def grid_of(groups: Sequence[Any], local: Sequence[Any], size: Callable[[Any], Any]) -> tgrt.Grid:
    """Returns the `tgrt.Grid` for tinygrad's sizes. `size` converts each of them."""
    if any(isinstance(count, float) for count in groups):
        # With NOLOCALS, tinygrad tries local sizes that do not divide the work.
        return tgrt.Grid([round(a * b) for a, b in zip(groups, local, strict=True)], items=True)
    return tgrt.Grid(list(map(size, groups)), list(map(size, local)))
