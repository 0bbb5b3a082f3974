"""Signals, which order work across queues, and timestamps, which measure it."""

from ctypes import byref, c_int64, c_uint64
from functools import partial
from operator import index
from typing import Any

from . import _constants as tg
from ._library import call, create, lib
from ._object import Object, handle_of
from ._waits import wait


class Signal(Object):
    """A 64-bit counter that starts at 0 and never decreases.

    The host and any queue of any device can set it and wait for it.
    """

    _free = lib.tg_signal_free

    def __init__(self) -> None:
        super().__init__(create(lib.tg_signal_create))

    @property
    def value(self) -> int:
        """The counter's current value."""
        value = c_uint64()
        call(lib.tg_signal_value, self._handle, byref(value))
        return value.value

    def set(self, value: int) -> None:
        """Sets the counter to `value` now, unless it is already higher."""
        call(lib.tg_signal_set, self._handle, value)

    def wait(self, value: int, timeout: float | None = None) -> None:
        """Waits until the counter is at least `value`.

        Raises `TimedOutError` after `timeout` seconds.
        """
        if not 0 <= index(value) <= tg.FOREVER:
            raise OverflowError(f"{value} does not fit an unsigned 64-bit integer")
        wait(partial(lib.tg_signal_wait, self._handle, index(value)), timeout)


class Timestamp(Object):
    """The time at which a queue finished its earlier commands. `Queue.timestamp` makes one."""

    _free = lib.tg_timestamp_free

    def since(self, start: "Timestamp", timeout: float | None = None) -> float:
        """Waits for both timestamps, and returns the seconds from `start` to this one."""
        return self._measure(lib.tg_timestamp_elapsed, start, timeout) / 1e9

    def instructions_since(self, start: "Timestamp", timeout: float | None = None) -> int:
        """Like `since`, but counts the instructions that kernels ran. Only DSP:SIM supports it."""
        return self._measure(lib.tg_timestamp_instructions, start, timeout)

    def _measure(self, function: Any, start: "Timestamp", timeout: float | None) -> int:
        first, result = handle_of(start, Timestamp), c_int64()
        wait(lambda ns: function(first, self._handle, ns, byref(result)), timeout)
        return result.value
