"""Compiles a schedule's kernels, lays out its arena, and writes the bundle."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._arena import lifetimes, place
from .._binary import compile_binaries
from .._buffer import Buffer
from .._bundle import Bundle
from .._device import Device
from ._kernel import Launch
from ._lengths import Length, fold, largest
from ._memory import Storage
from ._schedule import Schedule
from ._tensors import TYPES

# ONNX's integers wrap around, and a multiplication may fuse with any addition.
_FLAGS = ["-ffp-contract=fast", "-fwrapv", "-fno-trapping-math"]
_ALIGNMENT = 256


def _lay_out_arena(launches: list[Launch]) -> tuple[dict[Storage, int], int]:
    spans = lifetimes([s for s in each.storages if s.role == "arena"] for each in launches)
    return place({s: -(-s.most_bytes // _ALIGNMENT) * _ALIGNMENT for s in spans}, spans)


class _Manifest:
    """The tensors, expressions and blobs of a bundle with one function."""

    def __init__(self, schedule: Schedule) -> None:
        self.tensors: list[dict[str, Any]] = []
        self.expressions: dict[str, list[Any]] = {}
        self.blobs: list[Buffer] = []
        self._host = Device("CPU")
        # The variables come first, so that a variable's number is its index among the tensors.
        for each in schedule.variables:
            self._add(
                "variable", "I64", [], name=each.name, function=0, range=[each.low, each.high]
            )
        self._variable_count = len(schedule.variables)
        self._places = {port: self._add_port(port) for port in schedule.inputs + schedule.outputs}
        offsets, size = _lay_out_arena(schedule.launches)
        arena, _ = self._add("arena", "U8", [size])
        self._places |= {storage: (arena, offset) for storage, offset in offsets.items()}

    def _add(self, role: str, dtype: str, shape: Sequence[int], **others: Any) -> tuple[int, int]:
        self.tensors.append({"role": role, "dtype": dtype, "shape": shape, **others})
        return len(self.tensors) - 1, 0

    def _add_port(self, port: Storage) -> tuple[int, int]:
        shape = tuple(map(largest, port.shape))
        lengths = {} if shape == port.shape else {"lengths": list(map(self._integer, port.shape))}
        return self._add(
            port.role, TYPES[port.dtype][1], shape, name=port.name, function=0, **lengths
        )

    def add_blob(self, data: bytes | memoryview) -> int:
        self.blobs.append(self._host.wrap(data))
        return len(self.blobs) - 1

    def _place(self, storage: Storage) -> tuple[int, int]:
        if storage not in self._places and storage.data is not None:
            blob = self.add_blob(np.ascontiguousarray(storage.data).reshape(-1).view(np.uint8).data)
            dtype = TYPES[storage.dtype][1]
            self._places[storage] = self._add("weight", dtype, storage.data.shape, data=blob)
        return self._places[storage]

    def _integer(self, length: Length) -> Any:
        def expression(*parts: Any) -> Any:
            entry = self.expressions.setdefault(repr(parts), [len(self.expressions), *parts])
            return {"expression": entry[0]}

        return fold(length, lambda number: number, lambda v: {"variable": v.number}, expression)

    def command(self, launch: Launch, module: int) -> dict[str, Any]:
        arguments = [
            *({"tensor": self._place(storage)} for storage in launch.storages),
            *({"i64": {"variable": number}} for number in range(self._variable_count)),
            *({"i64": self._integer(length)} for length in launch.integers),
            *({"group_id": axis} for axis in range(len(launch.groups))),
        ]
        groups = list(map(self._integer, launch.groups))
        return {
            "launch": {"module": module, "entry": launch.entry, "groups": groups, "args": arguments}
        }


def write(
    schedule: Schedule, path: Path, targets: Sequence[str], report: Callable[[str], None]
) -> None:
    sources = {source: i for i, source in enumerate({each.source: 0 for each in schedule.launches})}
    manifest = _Manifest(schedule)
    modules: list[dict[str, list[int]]] = [{"binaries": []} for _ in sources]
    for target in targets:
        report(f"Compiling {len(sources)} kernels for {target}")
        binaries = compile_binaries(sources, target, language="c", flags=_FLAGS)
        for module, binary in zip(modules, binaries, strict=True):
            module["binaries"].append(manifest.add_blob(bytes(binary)))
    commands = [manifest.command(launch, sources[launch.source]) for launch in schedule.launches]
    expressions = [entry[1:] for entry in manifest.expressions.values()]
    function = {"name": "main", "expressions": expressions, "commands": commands}
    report(f"Writing {path}")
    contents = {"modules": modules, "tensors": manifest.tensors, "functions": [function]}
    Bundle.write(path, contents, manifest.blobs)
