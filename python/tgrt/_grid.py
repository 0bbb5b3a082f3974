"""The grid of a launch: how many groups run, and how large each is."""

import functools
import operator
import struct
from collections.abc import Sequence

from . import _constants as tg
from ._arguments import Placeholder

Extent = int | Placeholder | Sequence[int | Placeholder]
_GRID = struct.Struct("<13I")


class Grid:
    """A launch of `groups` work-groups with `local` work-items each, along one to three axes.

    `shared_bytes` is the dynamic shared memory for each group on a GPU. The other options are for
    OpenCL C only. `items=True` makes `groups` count work-items, and the runtime chooses the group
    size. `nd_range=True` makes it count work-items in groups of `local`, if that is given. `offset`
    is the global id of the first work-item.
    """

    def __init__(
        self,
        groups: Extent,
        local: Extent = (),
        *,
        shared_bytes: int = 0,
        items: bool = False,
        nd_range: bool = False,
        offset: Extent = (),
    ) -> None:
        counts, sizes, offsets = _axes(groups), _axes(local), _axes(offset)
        if not 1 <= len(counts) <= 3 or max(len(sizes), len(offsets)) > len(counts):
            raise ValueError(
                "a grid has one to three axes, and no more local sizes or offsets than axes"
            )
        flags, words = 0, []
        if items or nd_range:
            flags = tg.GRID_ND_RANGE if sizes and not items else tg.GRID_ITEMS
        given = [*counts, 1, 1][:3] + [*sizes, 1, 1, 1][:3] + [*offsets, 0, 0, 0][:3]
        self._placeholders = [size for size in given if isinstance(size, Placeholder)]
        for position, size in enumerate(given):
            if isinstance(size, Placeholder):
                flags |= tg.GRID_PARAM_GROUPS_X << position
                size = size._index
            words.append(_uint32(size))
        self._packed = _GRID.pack(_GRID.size, flags, len(counts), _uint32(shared_bytes), *words)


def _axes(extent: Extent) -> list[int | Placeholder]:
    return list(extent) if isinstance(extent, Sequence) else [extent]


def _uint32(size: int) -> int:
    if not 0 <= operator.index(size) < 1 << 32:
        raise OverflowError(f"{size} is out of range for a grid, which takes 0 to {2**32 - 1}")
    return size


_cached_grid = functools.lru_cache(maxsize=256)(Grid)


def as_grid(grid: Grid | Extent) -> Grid:
    if type(grid) is int:
        return _cached_grid(grid)
    return grid if isinstance(grid, Grid) else Grid(grid)
