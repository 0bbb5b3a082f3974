"""The part of a device that its buffers, queues, kernels and graphs depend on.

`Device` creates those objects, so it imports their modules. They refer back to their device only
through `BaseDevice`, which knows nothing about them.
"""

import os
from functools import partial
from typing import Any

from . import _abi, _info
from ._errors import CancelledError
from ._library import create, filled, lib, query
from ._object import Object
from ._waits import wait


class BaseDevice(Object):
    """An open device's name, properties and default queue. Every instance is a `Device`."""

    _free = lib.tg_device_close

    def __init__(self, handle: int, requested_name: str | None) -> None:
        super().__init__(handle)
        self._default_queue = create(lib.tg_device_queue, handle)
        # For each queue handle, the exception of the callback that failed the queue.
        self._callback_errors: dict[int, BaseException] = {}
        # Querying a DISK device opens its file, which may not exist yet.
        if requested_name and requested_name.upper().startswith("DISK:"):
            self.name = f"DISK:{requested_name[5:]}"
        else:
            self.name = os.fsdecode(query(lib.tg_device_query, _abi.tg_device_info, handle).name)

    @property
    def info(self) -> _info.DeviceInfo:
        """The device's properties and limits."""
        return _info.of_device(self._handle)

    def _allocate(self, nbytes: int, flags: int) -> int:
        """Returns the handle of a new buffer, which the caller owns."""
        options = filled(_abi.tg_alloc_options, flags=flags) if flags else None
        return create(lib.tg_alloc, self._handle, nbytes, options)

    def _sync_queue(self, queue: int, timeout: float | None = None) -> None:
        try:
            wait(partial(lib.tg_queue_sync_timeout, queue), timeout)
        except CancelledError as error:
            raise error from self._callback_errors.get(queue)


class DeviceObject(Object):
    """An object that belongs to a device."""

    _device: BaseDevice | None

    @property
    def device(self) -> Any:
        """The `Device` that this object belongs to."""
        return self._device
