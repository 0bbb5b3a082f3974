"""A traced kernel or copy (`Call`), and the parts of tinygrad's buffers that it uses (`Region`)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from tinygrad.dtype import AddrSpace, DType
from tinygrad.engine.realize import run_linear
from tinygrad.uop.ops import Ops, UOp

# Every address passed to an exported kernel is a multiple of this, which suits every device.
ALIGNMENT = 256


class ExportError(ValueError):
    """A function cannot be exported. The message says why, and what to change."""


@dataclass(frozen=True)
class Region:
    """`count` elements that start `offset` bytes into the buffer `root`."""

    root: UOp
    offset: int
    count: int
    dtype: DType

    @staticmethod
    def of(view: UOp) -> Region:
        """Returns the region that a buffer, or a dense view of a buffer, covers."""
        if not isinstance(view.device, str):
            raise ExportError("a bundle runs on one device; move sharded tensors to one with .to()")
        root = view
        while root.op is not Ops.BUFFER:
            root = root.src[0]
        offset = view.buffer.offset - root.buffer.offset if view is not root else 0
        return Region(root, offset, view.max_numel(), view.dtype)

    @property
    def nbytes(self) -> int:
        return self.count * int(self.dtype.itemsize)

    def as_uop(self) -> UOp:
        whole = self.root.buffer.ensure_allocated()
        return UOp.from_buffer(whole.view(self.count, self.dtype, self.offset))


@dataclass(frozen=True)
class Call:
    """A traced kernel or copy.

    A kernel's parameter in slot `i` is `regions[i]`. A copy goes from `regions[1]` to `regions[0]`.
    """

    ast: UOp
    regions: tuple[Region, ...]

    @staticmethod
    def of(call: UOp) -> Call:
        if call.src[0].op not in (Ops.SINK, Ops.COPY):
            raise ExportError("only tinygrad's own kernels and copies can be exported")
        return Call(call.src[0], tuple(Region.of(u) for u in call.src[1:] if not u.is_bound_var))

    @property
    def is_copy(self) -> bool:
        return self.ast.op is Ops.COPY

    @cached_property
    def roots(self) -> set[UOp]:
        return {region.root for region in self.regions}

    @cached_property
    def written(self) -> set[UOp]:
        if self.is_copy:
            return {self.regions[0].root}
        targets = (u.src[0].buf_uop for u in self.ast.toposort() if u.op is Ops.STORE)
        return {self.regions[u.arg.slot].root for u in targets if _is_parameter(u)}

    @cached_property
    def variables(self) -> list[UOp]:
        return [] if self.is_copy else self.ast.variables()

    def byte_ranges(self) -> Iterator[tuple[UOp, int, int]]:
        """Yields (buffer, start, end) for each region: bounds on the bytes that the call uses."""
        for slot, region in enumerate(self.regions):
            first, last = 0, region.count - 1
            if not self.is_copy and (indexings := self._indexings(slot)):
                indices = [indexing.src[1].get_idx() for indexing in indexings]
                first = min(max(first, min(int(index.vmin) for index in indices)), last)
                last = max(min(last, max(int(index.vmax) for index in indices)), first)
            size = region.dtype.itemsize
            yield region.root, region.offset + first * size, region.offset + (last + 1) * size

    def aligned(self, starts: dict[UOp, int]) -> Call:
        """Returns an equivalent call whose regions are aligned, and begin no lower than `starts`.

        A region's start moves, and the kernel's indices are shifted to compensate. tinygrad then
        sees the true alignment of each access when it vectorizes.
        """
        call = self
        for slot, region in enumerate(() if self.is_copy else self.regions):
            start = max(region.offset - region.offset % ALIGNMENT, starts.get(region.root, 0))
            if start != region.offset:
                call = call._moved(slot, start)
        return call

    def _moved(self, slot: int, start: int) -> Call:
        region, indexings = self.regions[slot], self._indexings(slot)
        shift, remainder = divmod(region.offset - start, region.dtype.itemsize)
        if remainder or not indexings:
            raise ExportError(
                f"a kernel cannot use a view of {region.dtype.name} at byte {region.offset} of its "
                "buffer; copy it with .clone() first"
            )
        moved = replace(region, offset=start, count=region.count + shift)
        parameter = UOp.param(slot, region.dtype, (moved.count,), region.root.device)
        changes: dict[UOp, UOp] = {}
        for old in indexings:
            # An index may itself be loaded from this buffer.
            index = old.src[1].substitute(changes, walk=True)
            changes[old] = parameter.index((index.get_idx() + shift).valid(index.get_valid()))
        regions = (*self.regions[:slot], moved, *self.regions[slot + 1 :])
        return Call(self.ast.substitute(changes, walk=True), regions)

    def _indexings(self, slot: int) -> list[UOp]:
        """Returns every use of a parameter, or [] if any use is not a plain one-number index."""
        uses = self._uses.get(slot, [])
        return uses if all(u.op is Ops.INDEX and len(u.src) == 2 for u in uses) else []

    @cached_property
    def _uses(self) -> dict[int, list[UOp]]:
        uses: dict[int, list[UOp]] = {}
        for user in self.ast.toposort():
            for parameter in filter(_is_parameter, user.src):
                uses.setdefault(parameter.arg.slot, []).append(user)
        return uses


def _is_parameter(u: UOp) -> bool:
    return u.op is Ops.PARAM and u.addrspace is AddrSpace.GLOBAL


def written_by(calls: Iterable[Call]) -> set[UOp]:
    return {root for call in calls for root in call.written}


def used_by(calls: Iterable[Call]) -> set[UOp]:
    return {root for call in calls for root in call.roots}


def needed_for(calls: list[Call], roots: set[UOp]) -> list[Call]:
    """Returns the calls that the final values of `roots` depend on, in order."""
    needed, found = set(roots), []
    for call in reversed(calls):
        if call.written & needed:
            needed |= call.roots
            found.append(call)
    return found[::-1]


def run(calls: Iterable[Call]) -> None:
    """Runs the calls now, through tinygrad, on the devices that hold their buffers."""
    aligned = [call.aligned({}) for call in calls]
    linear = [call.ast.call(*map(Region.as_uop, call.regions)) for call in aligned]
    run_linear(UOp(Ops.LINEAR, src=tuple(linear)))
