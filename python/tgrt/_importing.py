"""Makes buffers and arrays of memory that something else owns, sharing it or copying it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _abi, _dlpack, _dtypes, _host, _leases
from . import _constants as tg
from ._buffer import Array, Buffer
from ._library import create, filled, lib

if TYPE_CHECKING:
    from ._device import Device


def borrow(
    function: Any, device: Device, place: int, nbytes: int, owner: object, read_only: bool
) -> Buffer:
    """Calls `tg_wrap` or `tg_buffer_adopt`, and holds `owner` for as long as the memory is used."""
    lease = _leases.Lease(owner)
    flags = tg.BUFFER_READ_ONLY if read_only else 0
    options = filled(_abi.tg_wrap_options, flags=flags, release=_leases.RELEASE, user=lease.address)
    buffer = Buffer(create(function, device._handle, place, nbytes, options), device, nbytes)
    _leases.hold(lease)
    buffer._lease = lease
    return buffer


def from_dlpack(device: Device, producer: Any) -> Array:
    lease, dtype, shape = _dlpack.take(producer, device)
    array = Array(create(lib.tg_dlpack_import, device._handle, lease.address), device, dtype, shape)
    _leases.hold(lease)
    array._lease = lease
    return array


def array(device: Device, data: Any, dtype: str | None, copy: bool) -> Array:
    if isinstance(data, list | tuple):
        if dtype is None or not copy:
            raise TypeError("a list of numbers needs a dtype, and is always copied")
        return _upload(device, memoryview(_dtypes.pack(dtype, data)), dtype, (len(data),))
    try:
        view = _host.view_of(data)
    except TypeError:
        if not hasattr(data, "__dlpack__") or hasattr(data, "__array_interface__"):
            raise
        return _from_tensor(device, data, dtype, copy)
    dtype, shape = _agreed(dtype, _dtypes.of_view(view)), view.shape or ()
    if copy:
        return _upload(device, view, dtype, shape)
    whole = device.wrap(view)
    shared = whole.as_array(dtype, shape)
    shared._lease, whole._lease = whole._lease, None
    return shared


def _agreed(wanted: str | None, found: str) -> str:
    if wanted not in (None, found):
        raise TypeError(f"the data is {found}, not {wanted}; convert it first")
    return found


def _upload(device: Device, view: memoryview, dtype: str, shape: tuple[int, ...]) -> Array:
    result = device.empty(shape, dtype)
    result.view().write(view)
    return result


def _from_tensor(device: Device, tensor: Any, dtype: str | None, copy: bool) -> Array:
    if isinstance(tensor, Array):
        source = tensor
    else:
        is_on_host = tensor.__dlpack_device__()[0] not in _dlpack.GPUS.values()
        source = from_dlpack(type(device)("CPU") if copy and is_on_host else device, tensor)
    _agreed(dtype, source.dtype)
    if copy:
        result = device.empty(source.shape, source.dtype)
        device.queue.copy(result, source)
        device.queue.sync()
        return result
    if source is not tensor:
        return source
    shared = source if source.device is device else device.map(source)
    return shared.as_array(source.dtype, source.shape)
