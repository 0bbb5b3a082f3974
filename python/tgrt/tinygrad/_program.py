"""Loads and launches a kernel that tinygrad generated."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad.device import Program, TinyELF
from tinygrad.uop.ops import Ops, UOp, UOpMetaClass

import tgrt

from ._launch import GROUP, grid_of
from ._memory import Memory


@functools.lru_cache(maxsize=4096)
def _grid(groups: tuple[Any, ...], local: tuple[int, ...] | None) -> tgrt.Grid:
    return grid_of(groups, local or (1, 1, 1), int)


def timed(dev: Any, work: Callable[[], object]) -> float:
    """Calls `work`, and returns the seconds that the device spent on the commands it queued."""
    queue: tgrt.Queue = dev.tgrt.queue
    start = queue.timestamp()
    work()
    end = queue.timestamp()
    dev.synchronize()
    return end.since(start)


class TgrtProgram(Program):
    """tinygrad's interface to one loaded kernel."""

    def __init__(self, dev: Any, obj: TinyELF) -> None:
        self._dev = dev
        self._device: tgrt.Device = dev.tgrt
        self._kernel: tgrt.Kernel
        renderer = dev.renderer_of(obj.target.renderer)
        try:
            if renderer.needs_device:
                self._kernel = self._device.compile(obj.lib, obj.name, **renderer.options())
            else:
                self._kernel = self._device.kernel(tgrt.Binary.from_bytes(obj.lib), obj.name)
        except tgrt.CompileError as error:
            # BEAM search skips a candidate that raises RuntimeError.
            raise RuntimeError(str(error)) from None
        self._key = obj.profile_key
        # For each buffer, the alignment that the kernel needs.
        self._alignments = [max(dev.alignment, dtype.itemsize) for _, _, dtype, _ in obj.signature]

    def __call__(
        self,
        *bufs: Memory,
        global_size: tuple[Any, ...] = (1, 1, 1),
        local_size: tuple[int, ...] | None = (1, 1, 1),
        vals: Sequence[int | None] = (),
        wait: bool = False,
        timeout: int | None = None,
    ) -> float | None:
        scalars = [GROUP if value is None else value for value in vals]
        grid = _grid(tuple(global_size), local_size and tuple(local_size))
        if wait:
            try:
                return timed(self._dev, lambda: self.launch(bufs, scalars, grid))
            except (tgrt.InvalidArgumentError, tgrt.UnsupportedError) as error:
                raise RuntimeError(str(error)) from None
        self.launch(bufs, scalars, grid)
        if any(memory.borrowed for memory in bufs):
            self._dev.synchronize()
        return None

    def launch(
        self,
        memories: Sequence[Memory],
        scalars: Sequence[Any],
        grid: tgrt.Grid,
        recorder: tgrt.Recorder | None = None,
    ) -> None:
        """Launches the kernel, staging misaligned or inaccessible memory in temporary buffers."""
        buffers = [memory.buffer for memory in memories]
        staged = [i for i, memory in enumerate(memories) if memory.alignment < self._alignments[i]]
        if not staged:
            return self._kernel(*buffers, *scalars, grid=grid, queue=recorder)
        queue = recorder or self._device.queue
        for i in staged:
            buffers[i] = self._device.alloc(buffers[i].nbytes)
            queue.copy(buffers[i], memories[i].buffer)
        self._kernel(*buffers, *scalars, grid=grid, queue=recorder)
        for i in staged:
            if i in self._written:
                queue.copy(memories[i].buffer, buffers[i])

    @functools.cached_property
    def _written(self) -> set[int]:
        """The positions of the buffers that the kernel writes.

        tinygrad gives a runtime only the program's key. The program's UOp is alive during a launch,
        so this finds it in tinygrad's cache of UOps.
        """
        living = (reference() for reference in list(UOpMetaClass.ucache.values()))
        info = next(u.arg for u in living if u is not None and self._is_this_program(u))
        return {info.globals.index(slot) for slot in info.outs}

    def _is_this_program(self, uop: UOp) -> bool:
        return uop.op is Ops.PROGRAM and uop.key == self._key
