"""Forwards libtgrt's log messages to the `logging` module."""

import _thread
import atexit
import gc
from typing import Any

from . import _abi, _system
from . import _constants as tg
from ._library import call, decode, lib

# `logging` takes milliseconds to import, so only `forward_logs` imports it.
_WARNING, _INFO, _DEBUG = 30, 20, 10
# libtgrt's error level is left out, since each of those messages is raised as an exception.
_LEVELS = {tg.LOG_WARN: _WARNING, tg.LOG_INFO: _INFO, tg.LOG_DEBUG: _DEBUG}

_logger: Any = None
_forwarded_level: int | None = None


class _CollectionPause:
    """Keeps the garbage collector off while any thread is in the log callback.

    A collection could free a buffer, but a log callback must not call libtgrt.
    """

    def __init__(self) -> None:
        self._lock = _thread.allocate_lock()
        self._threads = 0
        self._was_enabled = False

    def __enter__(self) -> None:
        with self._lock:
            if self._threads == 0:
                self._was_enabled = gc.isenabled()
                gc.disable()
            self._threads += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._threads -= 1
            if self._threads == 0 and self._was_enabled:
                gc.enable()

    def reset(self) -> None:
        """Ends the pause in a forked child, which has none of the threads that were logging."""
        if self._threads and self._was_enabled:
            gc.enable()
        self._lock, self._threads = _thread.allocate_lock(), 0


_pause = _CollectionPause()


@_abi.tg_log_callback  # type: ignore[misc]
def _forward(_user: int | None, level: int, message: bytes) -> None:
    with _pause:
        if level in _LEVELS:
            _logger.log(_LEVELS[level], "%s", decode(message))


def forward_logs(level: int | None = _DEBUG) -> None:
    """Sends libtgrt's messages of `level` and above to the logger named "tgrt". None stops that.

    The levels are `logging.WARNING`, `INFO` and `DEBUG`. Failed calls raise, and are not logged.
    A handler may run on one of libtgrt's threads, and must not call tgrt.
    """
    import logging

    global _logger, _forwarded_level
    _logger = logging.getLogger("tgrt")
    wanted = [ours for ours, theirs in _LEVELS.items() if level is not None and theirs >= level]
    callback = _forward if wanted else _abi.tg_log_callback()
    call(lib.tg_set_log_callback, max(wanted, default=0), callback, None)
    _forwarded_level = level


def _resume_in_child() -> None:
    """A forked child starts with no callback."""
    _pause.reset()
    if _forwarded_level is not None:
        forward_logs(_forwarded_level)


def _stop_at_exit() -> None:
    """A native thread must not enter an interpreter that is shutting down."""
    if _forwarded_level is not None:
        forward_logs(None)


_system.after_fork(_resume_in_child)
atexit.register(_stop_at_exit)
