"""Kernels and their launch. `Kernel.__call__` is the package's hot path."""

from __future__ import annotations

from ctypes import POINTER, c_size_t, c_void_p, cast
from typing import Any

from . import _abi, _dtypes, _packer
from . import _constants as tg
from ._base_device import BaseDevice, DeviceObject
from ._binary import Binary
from ._grid import Extent, Grid, as_grid
from ._library import call, create, decode, failure, lib, query
from ._queue import Commands
from ._signature import Param, kind_of

# `lib[name]` returns the function without argtypes. Checking them would double a call's cost.
_launch = lib["tg_launch"]


class Kernel(DeviceObject):
    """A compiled function on one device, made by `Device.compile` or `Device.kernel`.

    Call it to queue a launch. `params` is its signature as a tuple of `Param`, or None if the
    compiled code records no signature. `max_local_size` is the largest group that it can run with,
    and `native` is the driver's handle for it, or 0.

    For OpenCL C on a CPU or DSP, `vector_width` is how many work-items run at once as SIMD lanes.
    If it is 1, `scalar_reason` says why. It is 0 for any other kernel. `sub_group_size` is the
    number of work-items in a full sub-group, or 0 if libtgrt does not decide it.
    """

    _free = lib.tg_kernel_free

    def __init__(self, handle: int, device: BaseDevice) -> None:
        super().__init__(handle)
        info = query(lib.tg_kernel_query, _abi.tg_kernel_info, handle)
        self._device: BaseDevice = device
        self.name = decode(info.name)
        self.max_local_size: int = info.max_local_size
        self.native: int = info.native
        self.vector_width: int = info.vector_width
        self.scalar_reason = decode(info.scalar_reason)
        self.sub_group_size: int = info.sub_group_size
        self.params: tuple[Param, ...] | None = None
        if not info.flags & tg.KERNEL_UNCHECKED:
            self.params = tuple(map(self._param, range(info.param_count)))
        self._pack: _packer.Packer = _packer.no_fast_path
        self._pointer = c_void_p.from_param(handle)
        self._count = c_size_t.from_param(info.param_count)

    def __call__(
        self, *args: Any, grid: Grid | Extent | None = None, queue: Commands | None = None
    ) -> None:
        """Queues a launch, and returns without waiting for it.

        `grid` is a number of groups, a tuple of up to three, or a `Grid`; the default is one group.
        `queue` is a `Queue` or a `Recorder`; the default is the device's default queue.
        """
        packed = self._pack(args)
        shape = None if grid is None else as_grid(grid)._packed
        if packed is not None and queue is None:
            status = _launch(None, self._pointer, shape, packed, self._count)
        elif packed is not None and isinstance(queue, Commands) and not queue._records:
            status = _launch(queue._pointer, self._pointer, shape, packed, self._count)
        else:
            return self._launch_checked(args, grid, queue)
        if status:
            raise failure(status)

    def run(self, *args: Any, grid: Grid | Extent = 1, groups: range | None = None) -> None:
        """Runs a CPU kernel now, on the calling thread, without a queue.

        `groups` selects a consecutive range of the grid's groups; the default is all of them.
        """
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
        """The compiled code that this kernel was loaded from."""
        return Binary(create(lib.tg_kernel_binary, self._handle))

    def __repr__(self) -> str:
        return f"<tgrt.Kernel {self.name} on {self._device.name}>"

    def _param(self, index: int) -> Param:
        info = query(lib.tg_kernel_param, _abi.tg_param_info, self._handle, index)
        name, type_name = decode(info.name), decode(info.type_name)
        codes = info.dtypes[: info.dtype_count]
        dtypes = tuple(_dtypes.NAMES[code] for code in codes if code in _dtypes.NAMES)
        kind = kind_of(info.kind, info.flags, info.size, dtypes)
        read_only = bool(info.flags & tg.PARAM_READ_ONLY)
        return Param(name, type_name, kind, info.size, info.alignment, read_only, dtypes)

    def _convert(self, args: tuple[Any, ...], keep: list[object]) -> bytes:
        packed, self._pack = _packer.pack_checked(f'kernel "{self.name}"', self.params, args, keep)
        return packed

    def _launch_checked(
        self, args: tuple[Any, ...], grid: Grid | Extent | None, queue: Commands | None
    ) -> None:
        """Launches with full checks: for a first call, unusual arguments, or a recorder."""
        if not isinstance(queue, Commands | None):
            raise TypeError(f"queue must be a tgrt.Queue or Recorder, not {type(queue).__name__}")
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
