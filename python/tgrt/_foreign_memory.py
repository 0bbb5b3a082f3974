"""Creates buffers and arrays that share memory owned by another Python object."""

from __future__ import annotations

from typing import Any

from . import _abi, _dlpack, _leases
from . import _constants as tg
from ._base_device import BaseDevice
from ._buffer import Array, Buffer
from ._library import create, filled, lib
from ._queue import Queue


def borrow(
    function: Any, device: BaseDevice, address: int, nbytes: int, owner: object, read_only: bool
) -> Buffer:
    """Calls `tg_wrap` or `tg_buffer_adopt`, and keeps `owner` alive while the memory is used."""
    lease = _leases.Lease(owner)
    flags = tg.BUFFER_READ_ONLY if read_only else 0
    options = filled(_abi.tg_wrap_options, flags=flags, release=_leases.RELEASE, user=lease.address)
    buffer = Buffer(create(function, device._handle, address, nbytes, options), device, nbytes)
    _leases.hold(lease)
    buffer._lease = lease
    return buffer


def from_dlpack(queue: Queue, producer: Any) -> Array:
    """Shares a DLPack tensor with `queue`'s device, and orders `queue` after the producer."""
    device = queue._device
    # A stream means nothing to a tensor on another GPU, which the import then refuses.
    same_gpu = _is_on_gpu(producer, device)
    lease, dtype, shape = _dlpack.take(producer, queue.native if same_gpu else None)
    if same_gpu:
        # The driver's stream now waits for the producer, but libtgrt still sees an idle queue,
        # which syncs, cross-device copies and exports skip. One command makes them wait too.
        queue.timestamp().close()
    array = Array(create(lib.tg_dlpack_import, device._handle, lease.address), device, dtype, shape)
    _leases.hold(lease)
    array._lease = lease
    return array


def _is_on_gpu(producer: Any, device: BaseDevice) -> bool:
    device_type, index = producer.__dlpack_device__()
    if device_type not in _dlpack.GPUS.values():
        return False
    info = device.info
    return (device_type, index) == (_dlpack.GPUS.get(info.kind), info.native_device)
