"""Kernels, and the launch, which is the one path here where nanoseconds count."""

from __future__ import annotations

from ctypes import POINTER, c_size_t, c_void_p, cast
from typing import TYPE_CHECKING, Any

from . import _abi, _dtypes, _packing
from . import _constants as tg
from ._arguments import Param, kind_of
from ._binary import Binary
from ._grid import Extent, Grid, as_grid
from ._library import call, create, decode, failure, lib, query
from ._object import Object
from ._queue import Commands

if TYPE_CHECKING:
    from ._device import Device

# Indexing gives the function without its argtypes, which would double the cost of a call.
_launch = lib["tg_launch"]


class Kernel(Object):
    """A function on one device. Calling it queues a launch."""

    _free = lib.tg_kernel_free

    def __init__(self, handle: int, device: Device) -> None:
        super().__init__(handle)
        info = query(lib.tg_kernel_query, _abi.tg_kernel_info, handle)
        self.device = device
        self.name = decode(info.name)
        self.max_local_size: int = info.max_local_size
        self.native: int = info.native
        # None if the code records no signature.
        self.params: tuple[Param, ...] | None = None
        if not info.flags & tg.KERNEL_UNCHECKED:
            self.params = tuple(map(self._param, range(info.param_count)))
        self._pack: _packing.Packer = _packing.unprepared
        self._pointer = c_void_p.from_param(handle)
        self._count = c_size_t.from_param(info.param_count)

    def __call__(
        self, *args: Any, grid: Grid | Extent | None = None, queue: Commands | None = None
    ) -> None:
        """Queues a run for each group of `grid`, by default one, on the default queue."""
        packed = self._pack(args)
        shape = None if grid is None else as_grid(grid)._packed
        if packed is not None and queue is None:
            status = _launch(None, self._pointer, shape, packed, self._count)
        elif packed is not None and isinstance(queue, Commands) and not queue._records:
            status = _launch(queue._pointer, self._pointer, shape, packed, self._count)
        else:
            return self._launch_slowly(args, grid, queue)
        if status:
            raise failure(status)

    def run(self, *args: Any, grid: Grid | Extent = 1, groups: range | None = None) -> None:
        """Runs a CPU kernel's `groups`, by default all, now and on this thread, with no queue."""
        shape = _abi.tg_grid.from_buffer_copy(as_grid(grid)._packed)
        if groups is None:
            groups = range(shape.groups[0] * shape.groups[1] * shape.groups[2])
        if groups.step != 1:
            raise ValueError("the groups must be consecutive")
        keep: list[object] = []
        packed = self._pack(args) or self._convert(args, keep)
        array = cast(packed, POINTER(_abi.tg_arg))  # type: ignore[arg-type]
        call(lib.tg_kernel_run, self._handle, shape, array, len(args), groups.start, len(groups))

    @property
    def binary(self) -> Binary:
        return Binary(create(lib.tg_kernel_binary, self._handle))

    def __repr__(self) -> str:
        return f"<tgrt.Kernel {self.name} on {self.device.name}>"

    def _param(self, index: int) -> Param:
        info = query(lib.tg_kernel_param, _abi.tg_param_info, self._handle, index)
        name, type_name = decode(info.name), decode(info.type_name)
        codes = info.dtypes[: info.dtype_count]
        dtypes = tuple(_dtypes.NAMES[code] for code in codes if code in _dtypes.NAMES)
        kind = kind_of(info.kind, info.flags, info.size, dtypes)
        read_only = bool(info.flags & tg.PARAM_READ_ONLY)
        return Param(name, type_name, kind, info.size, info.alignment, read_only, dtypes)

    def _convert(self, args: tuple[Any, ...], keep: list[object]) -> bytes:
        packed, self._pack = _packing.pack_slowly(f'kernel "{self.name}"', self.params, args, keep)
        return packed

    def _launch_slowly(
        self, args: tuple[Any, ...], grid: Grid | Extent | None, queue: Commands | None
    ) -> None:
        if not isinstance(queue, Commands | None):
            raise TypeError(f"the queue is a tgrt.Queue or Recorder, not {type(queue).__name__}")
        keep: list[object] = []
        packed, shape = self._convert(args, keep), None if grid is None else as_grid(grid)
        values = [*args, *(shape._placeholders if shape else ())]
        if queue:
            queue._check_placeholders(values)
        pointer, count = queue and queue._pointer, c_size_t(len(args))
        if status := _launch(pointer, self._pointer, shape and shape._packed, packed, count):
            raise failure(status)
        if queue:
            queue._note_launch(self.params, values)
