"""Queues, and the copy and fill commands that queues and recorders both accept."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ctypes import c_void_p
from typing import Any

from . import _abi, _callbacks, _dtypes
from ._base_device import BaseDevice, DeviceObject
from ._buffer import Array, Buffer, same_layout
from ._errors import Error
from ._library import call, create, lib, query
from ._object import handle_of
from ._signal import Signal, Timestamp
from ._signature import Param


class Commands(DeviceObject):
    """Accepts launches, copies and fills. The base class of `Queue` and `Recorder`."""

    _free = lib.tg_queue_free
    _records = False

    def __init__(self, handle: int, device: BaseDevice) -> None:
        super().__init__(handle)
        self._device: BaseDevice = device
        self._pointer = c_void_p.from_param(handle)

    def copy(self, dst: Buffer, src: Buffer) -> None:
        """Queues a copy of all of `src` to `dst`, which may be on different devices.

        The sizes must be equal. Two arrays must also agree in dtype and shape.
        """
        call(lib.tg_copy, self._copy_queue(dst), *copy_arguments(dst, src))
        if self._records:
            self._note_copy(dst, src)

    def fill(self, dst: Buffer, value: bytes | float) -> None:
        """Queues a fill of `dst` with a pattern of 1, 2, 4, 8 or 16 bytes.

        For an array, `value` may also be a number, which is converted to the array's dtype.
        """
        handle = handle_of(dst, Buffer)
        if not isinstance(value, bytes):
            if dst._dtype is None:
                raise TypeError("a buffer with no dtype is filled with bytes, not with a number")
            value = _dtypes.pack(dst._dtype, [value])
        call(lib.tg_fill, self._handle, handle, 0, dst.nbytes, value, len(value))
        if self._records:
            self._note_launch(None, [dst])

    def _copy_queue(self, dst: Buffer) -> int | None:
        """Returns the `queue` argument of `tg_copy`."""
        return self._handle

    def _check_placeholders(self, values: Sequence[Any]) -> None:
        """A hook for `Recorder`. On a real queue, libtgrt refuses placeholders itself."""

    def _note_launch(self, params: tuple[Param, ...] | None, args: Sequence[Any]) -> None:
        """A hook for `Recorder`, called after a launch or a fill."""

    def _note_copy(self, dst: Buffer, src: Buffer) -> None:
        """A hook for `Recorder`, called after a copy."""


class Queue(Commands):
    """Runs commands in order. Get one from `Device.queue` or `Device.create_queue`.

    After a command fails, the queue skips the rest, and raises that error until `reset`.
    """

    @property
    def native(self) -> int:
        """The driver's stream or command queue, or 0 if there is none. Do not destroy it."""
        return int(query(lib.tg_queue_query, _abi.tg_queue_info, self._handle).native)

    def sync(self, timeout: float | None = None) -> None:
        """Waits for the commands submitted so far.

        Raises `TimedOutError` after `timeout` seconds.
        """
        self._device._sync_queue(self._handle, timeout)

    def reset(self) -> None:
        """Clears the queue's failure, so that it accepts commands again."""
        call(lib.tg_queue_reset, self._handle)
        self._device._callback_errors.pop(self._handle, None)

    def set_threads(self, threads: int) -> None:
        """Limits how many host threads one launch, copy or fill may use. 0 removes the limit.

        The limit applies to commands that start after this call, even if they are queued already.
        """
        if not 0 <= threads < 1 << 32:
            raise OverflowError(f"threads is {threads}, but it must be from 0 to {2**32 - 1}")
        call(lib.tg_queue_set_threads, self._handle, threads)

    def signal(self, signal: Signal, value: int) -> None:
        """Queues a command that sets `signal` to `value`, unless it is already higher."""
        call(lib.tg_queue_signal, self._handle, handle_of(signal, Signal), value)

    def wait(self, signal: Signal, value: int) -> None:
        """Makes later commands wait until `signal` is at least `value`. This returns at once."""
        call(lib.tg_queue_wait, self._handle, handle_of(signal, Signal), value)

    def timestamp(self) -> Timestamp:
        """Queues a timestamp, which records when the commands before it have finished."""
        return Timestamp(create(lib.tg_queue_timestamp, self._handle))

    def callback(self, function: Callable[[Error | None], object]) -> None:
        """Queues the call `function(error)`, which may run on any thread.

        `error` is None, or the `Error` that the queue has failed with. The function may submit
        commands, set signals, poll and close objects, but must not block. If it raises, the queue
        fails with `CancelledError`, and a sync shows the exception as that error's cause.
        """
        if not callable(function):
            raise TypeError(f"the callback is {type(function).__name__}, which is not callable")
        handle, raised = self._handle, self._device._callback_errors

        def guarded(error: Error | None) -> bool:
            try:
                function(error)
            except BaseException as exception:
                raised.setdefault(handle, exception)
                return False
            return True

        _callbacks.submit(handle, guarded)

    def _copy_queue(self, dst: Buffer) -> int | None:
        # NULL also means the destination's default queue, and in addition orders the copy against
        # the source's default queue.
        is_default = self._handle == self._device._default_queue
        return None if is_default and getattr(dst, "device", None) is self._device else self._handle


def copy_arguments(dst: Buffer, src: Buffer) -> tuple[int, int, int, int, int]:
    """Checks a copy, and returns (dst, dst_offset, src, src_offset, size) for the C API."""
    to, source = handle_of(dst, Buffer), handle_of(src, Buffer)
    if dst._dtype and src._dtype and dst._dtype != src._dtype:
        raise TypeError(f"cannot copy {src._dtype} to {dst._dtype}, as a copy does not convert")
    if dst.nbytes != src.nbytes:
        raise ValueError(
            f"cannot copy {src.nbytes} bytes to {dst.nbytes}; take a view of the larger"
        )
    if isinstance(dst, Array) and isinstance(src, Array) and not same_layout(dst.shape, src.shape):
        raise ValueError(
            f"cannot copy shape {src.shape} to shape {dst.shape}, as a copy does not transpose; "
            "give one of them the other's shape with as_array"
        )
    return to, 0, source, 0, src.nbytes
