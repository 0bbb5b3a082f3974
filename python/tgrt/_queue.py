"""Queues, and the commands that they share with recorders."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ctypes import c_void_p
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _abi, _callbacks, _dtypes
from ._arguments import Param
from ._buffer import Array, Buffer, same_layout
from ._errors import CancelledError, Error
from ._library import call, create, lib, query
from ._object import Object, handle_of
from ._signal import Signal, Timestamp
from ._waiting import wait

if TYPE_CHECKING:
    from ._device import Device


class Commands(Object):
    """What launches, copies and fills can be given to: a `Queue` or a `Recorder`."""

    _free = lib.tg_queue_free
    _records = False

    def __init__(self, handle: int, device: Device) -> None:
        super().__init__(handle)
        self.device = device
        self._pointer = c_void_p.from_param(handle)

    def copy(self, dst: Buffer, src: Buffer) -> None:
        """Queues a copy of all of `src` to `dst`, of the same size and of any device."""
        call(lib.tg_copy, self._for_copying_to(dst), *copy_arguments(dst, src))
        if self._records:
            self._note_copy(dst, src)

    def fill(self, dst: Buffer, value: bytes | float) -> None:
        """Queues a fill with a pattern of 1, 2, 4, 8 or 16 bytes, or of an array with a number."""
        handle = handle_of(dst, Buffer)
        if not isinstance(value, bytes):
            if dst._dtype is None:
                raise TypeError("a buffer with no dtype is filled with bytes, not with a number")
            value = _dtypes.pack(dst._dtype, [value])
        call(lib.tg_fill, self._handle, handle, 0, dst.nbytes, value, len(value))
        if self._records:
            self._note_launch(None, [dst])

    def _for_copying_to(self, dst: Buffer) -> int | None:
        return self._handle

    def _check_placeholders(self, values: Sequence[Any]) -> None:
        """For a recorder. On a queue, the library refuses placeholders."""

    def _note_launch(self, params: tuple[Param, ...] | None, args: Sequence[Any]) -> None:
        """For a recorder."""

    def _note_copy(self, dst: Buffer, src: Buffer) -> None:
        """For a recorder."""


class Queue(Commands):
    """Runs commands in order. Once one has failed, the rest raise its error until `reset`."""

    @property
    def native(self) -> int:
        """The driver's own stream or queue, borrowed; 0 if there is none."""
        return int(query(lib.tg_queue_query, _abi.tg_queue_info, self._handle).native)

    def sync(self, timeout: float | None = None) -> None:
        """Waits for the commands submitted so far, for at most `timeout` seconds."""
        try:
            wait(partial(lib.tg_queue_sync_timeout, self._handle), timeout)
        except CancelledError as error:
            raise error from self.device._raised.get(self._handle)

    def reset(self) -> None:
        call(lib.tg_queue_reset, self._handle)
        self.device._raised.pop(self._handle, None)

    def signal(self, signal: Signal, value: int) -> None:
        """Queues the raising of `signal` to `value`."""
        call(lib.tg_queue_signal, self._handle, handle_of(signal, Signal), value)

    def wait(self, signal: Signal, value: int) -> None:
        """Holds back later commands, but not the caller, until `signal` is at least `value`."""
        call(lib.tg_queue_wait, self._handle, handle_of(signal, Signal), value)

    def timestamp(self) -> Timestamp:
        return Timestamp(create(lib.tg_queue_timestamp, self._handle))

    def callback(self, function: Callable[[Error | None], object]) -> None:
        """Queues a call, on any thread, with None or with the error that the queue failed with.

        It may submit, set signals, poll and close, but not block. If it raises, the queue fails
        with a `CancelledError`, whose cause at a sync is that exception.
        """
        if not callable(function):
            raise TypeError(f"the callback is {type(function).__name__}, which is not callable")
        handle, raised = self._handle, self.device._raised

        def guarded(error: Error | None) -> bool:
            try:
                function(error)
            except BaseException as exception:
                raised.setdefault(handle, exception)
                return False
            return True

        _callbacks.submit(handle, guarded)

    def _for_copying_to(self, dst: Buffer) -> int | None:
        # NULL is the destination's default queue too, and is ordered against the source's.
        is_default = self._handle == self.device._queue
        return None if is_default and getattr(dst, "device", None) is self.device else self._handle


def copy_arguments(dst: Buffer, src: Buffer) -> tuple[int, int, int, int, int]:
    to, source = handle_of(dst, Buffer), handle_of(src, Buffer)
    if dst._dtype and src._dtype and dst._dtype != src._dtype:
        raise TypeError(f"cannot copy {src._dtype} to {dst._dtype}, as a copy does not convert")
    if dst.nbytes != src.nbytes:
        raise ValueError(f"cannot copy {src.nbytes} bytes to {dst.nbytes}; take a view of one")
    if isinstance(dst, Array) and isinstance(src, Array) and not same_layout(dst.shape, src.shape):
        raise ValueError(
            f"cannot copy shape {src.shape} to shape {dst.shape}, as a copy does not transpose; "
            "give one of them the other's shape with as_array"
        )
    return to, 0, source, 0, src.nbytes
