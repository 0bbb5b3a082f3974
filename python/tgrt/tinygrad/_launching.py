"""How one of tinygrad's programs is launched: its grid, and the order of its arguments."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tinygrad.uop.ops import UOp

import tgrt

# A threaded CPU kernel takes the index of its slice as a variable of this name.
_CORE = "core_id"
GROUP = tgrt.GroupId(0)


class Launch(NamedTuple):
    """The kernel takes `buffers` and then `scalars`. A size is an integer or a symbolic one."""

    entry: str
    # Positions among the call's buffers.
    buffers: tuple[int, ...]
    # Those of them that the kernel writes.
    written: tuple[int, ...]
    # Variables, each as wide as its `dtype`, and `GROUP`.
    scalars: tuple[Any, ...]
    groups: tuple[Any, ...]
    local: tuple[Any, ...]


def launch_of(program: UOp) -> Launch:
    info = program.arg
    scalars = tuple(GROUP if variable.expr == _CORE else variable for variable in info.vars)
    local = info.local_size or (1, 1, 1)
    return Launch(info.function_name, info.globals, info.outs, scalars, info.global_size, local)


def grid_of(groups: Sequence[Any], local: Sequence[Any], size: Callable[[Any], Any]) -> tgrt.Grid:
    """`size` turns each of tinygrad's sizes into one of libtgrt's."""
    if any(isinstance(count, float) for count in groups):
        # With NOLOCALS, tinygrad tries local sizes that do not divide the work.
        return tgrt.Grid([round(a * b) for a, b in zip(groups, local, strict=True)], items=True)
    return tgrt.Grid(list(map(size, groups)), list(map(size, local)))
