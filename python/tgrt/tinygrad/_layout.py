"""Assigns each traced buffer to a tensor of the bundle, and collects the bytes to store."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from tinygrad import Tensor, dtypes
from tinygrad.dtype import DType
from tinygrad.uop.ops import UOp

from .._buffer import Buffer
from .._device import Device
from ._calls import ALIGNMENT, ExportError, Region, used_by
from ._memory import Memory
from ._planner import Plan
from ._trace import Trace

_DTYPES = {
    dtypes.bool: "BOOL",
    **{dtype: f"I{dtype.bitsize}" for dtype in dtypes.sints},
    **{dtype: f"U{dtype.bitsize}" for dtype in dtypes.uints},
    **{dtype: f"F{dtype.bitsize}" for dtype in (dtypes.half, dtypes.float, dtypes.double)},
    dtypes.bfloat16: "BF16",
    dtypes.fp8e4m3: "F8_E4M3",
    dtypes.fp8e5m2: "F8_E5M2",
    dtypes.fp8e4m3fnuz: "F8_E4M3FNUZ",
    dtypes.fp8e5m2fnuz: "F8_E5M2FNUZ",
}
_CHUNK_BYTES = 1 << 20


class Layout:
    """Builds the manifest's list of tensors, and the blobs that the file stores."""

    def __init__(self) -> None:
        self.tensors: list[dict[str, Any]] = []
        self.blobs: list[Buffer] = []
        # For each weight, the offset of the first byte that is stored.
        self.starts: dict[UOp, int] = {}
        self._places: dict[UOp, tuple[int, int]] = {}
        self._host = Device("CPU")

    def place(self, region: Region) -> tuple[int, int]:
        """Returns the index of the tensor that holds `region`, and the offset in that tensor."""
        tensor, offset = self._places[region.root]
        return tensor, offset + region.offset

    def add_blob(self, data: bytes | Buffer) -> int:
        self.blobs.append(data if isinstance(data, Buffer) else self._host.wrap(data))
        return len(self.blobs) - 1

    def add_ports(self, function: int, trace: Trace) -> dict[str, int]:
        """Adds a function's inputs, outputs and variables.

        Returns each variable's tensor index, keyed by the name that kernels use for the variable.
        """
        for role, ports in (("input", trace.inputs), ("output", trace.outputs)):
            for name, port in ports.items():
                tensor = self._add(role, port.dtype, port.shape, name=name, function=function)
                self._places[port.root] = tensor, 0
        variables = {}
        for name, variable in trace.variables.items():
            details = {"name": name, "function": function, "range": variable.arg.vmin_vmax}
            variables[variable.expr] = self._add("variable", dtypes.int64, (), **details)
        return variables

    def add_arena(self, plans: list[Plan]) -> None:
        """An instance's runs never overlap, so one arena serves all its functions."""
        if any(plan.offsets for plan in plans):
            arena = self._add("arena", dtypes.uint8, (max(plan.arena_size for plan in plans),))
            for plan in plans:
                self._places |= {root: (arena, offset) for root, offset in plan.offsets.items()}

    def add_weights_and_state(
        self, plans: list[Plan], state: set[UOp], names: Mapping[str, Tensor]
    ) -> None:
        """Adds the state and the weights. Of an unnamed weight, only the used span is stored."""
        calls = [call for plan in plans for call in plan.calls]
        stored = used_by(calls) - self._places.keys()
        spans: dict[UOp, tuple[int, int]] = {}
        for root, start, end in (span for call in calls for span in call.byte_ranges()):
            if root in stored:
                lowest, highest = spans.get(root, (start, end))
                spans[root] = min(lowest, start - start % ALIGNMENT), max(highest, end)
        named = _by_buffer(names)
        for root, (start, end) in spans.items():
            name, shape = named.get(root, ("", ()))
            if name or root in state:
                start, end = 0, root.nbytes()
            shape = shape if name else (-((start - end) // root.dtype.itemsize),)
            self._store(root, start, shape, "state" if root in state else "weight", name)

    def _store(self, root: UOp, start: int, shape: tuple[int, ...], role: str, name: str) -> None:
        details: dict[str, Any] = {"name": name} if name else {}
        data = self._contents(root).view(start, math.prod(shape) * root.dtype.itemsize)
        if role == "weight" or not _is_zero(data):
            details["data"] = self.add_blob(data)
        self.starts[root] = start
        self._places[root] = self._add(role, root.dtype, shape, **details), -start

    def _contents(self, root: UOp) -> Buffer:
        """Returns a buffer's bytes. Only data on one of tinygrad's own GPU devices is copied."""
        if (buffer := root.realized) is None:
            return self._host.alloc(root.nbytes(), zero=True, pooled=False)
        if isinstance(memory := buffer.ensure_allocated()._buf, Memory):
            return memory.buffer
        return self._host.wrap(buffer.as_memoryview(allow_zero_copy=True))

    def _add(self, role: str, dtype: DType, shape: tuple[int, ...], **details: Any) -> int:
        if dtype not in _DTYPES:
            raise ExportError(f"a bundle cannot hold a tensor of {dtype.name}; cast it")
        self.tensors.append({"role": role, "dtype": _DTYPES[dtype], "shape": shape, **details})
        return len(self.tensors) - 1


def _by_buffer(names: Mapping[str, Tensor]) -> dict[UOp, tuple[str, tuple[int, ...]]]:
    """Maps each buffer to the name and shape of the first named tensor that covers all of it."""
    whole = [(name, t) for name, t in names.items() if t.uop.has_buffer_identity()]
    return {t.uop.base: (name, t.uop.max_shape) for name, t in reversed(whole)}


def _is_zero(data: Buffer) -> bool:
    starts = range(0, data.nbytes, _CHUNK_BYTES)
    pieces = (data.read(start, min(_CHUNK_BYTES, data.nbytes - start)) for start in starts)
    return all(piece == bytes(len(piece)) for piece in pieces)
