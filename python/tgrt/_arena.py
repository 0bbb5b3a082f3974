"""Places an exported model's temporaries in one arena, for both exporters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


def lifetimes(steps: Iterable[Iterable[T]]) -> dict[T, tuple[int, int]]:
    """Returns the first and last step that uses each temporary, in order of first use."""
    found: dict[T, tuple[int, int]] = {}
    for time, used in enumerate(steps):
        for each in used:
            found[each] = found.get(each, (time, time))[0], time
    return found


def place(sizes: Mapping[T, int], spans: Mapping[T, tuple[int, int]]) -> tuple[dict[T, int], int]:
    """Returns offsets that keep simultaneously live temporaries apart, and the arena's size.

    Each takes the lowest offset that has room for it, in the order of `sizes`.
    """
    offsets: dict[T, int] = {}
    placed: list[tuple[int, int, int, int]] = []
    for each, size in sizes.items():
        (first_use, last_use), offset = spans[each], 0
        for start, end, _, _ in sorted(p for p in placed if p[2] <= last_use and first_use <= p[3]):
            if offset + size <= start:
                break
            offset = max(offset, end)
        offsets[each] = offset
        placed.append((offset, offset + size, first_use, last_use))
    return offsets, max((end for _, end, _, _ in placed), default=0)
