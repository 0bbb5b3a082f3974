"""Forwards libtgrt's log messages to the `logging` module."""

import atexit
import gc
import os
from typing import Any

from . import _abi
from . import _constants as tg
from ._library import call, decode, lib

# `logging` takes milliseconds to import, so only `forward_logs` imports it.
_WARNING, _INFO, _DEBUG = 30, 20, 10
# libtgrt's error level is left out, since each of those messages is raised as an exception.
_LEVELS = {tg.LOG_WARN: _WARNING, tg.LOG_INFO: _INFO, tg.LOG_DEBUG: _DEBUG}

_logger: Any = None
_forwarded_level: int | None = None


@_abi.tg_log_callback  # type: ignore[misc]
def _forward(_user: int | None, level: int, message: bytes) -> None:
    # A garbage collection could free a buffer, but a log callback must not call libtgrt.
    was_collecting = gc.isenabled()
    # Only the thread that will enable collection again may disable it.
    if was_collecting:
        gc.disable()
    try:
        if level in _LEVELS:
            _logger.log(_LEVELS[level], "%s", decode(message))
    finally:
        if was_collecting:
            gc.enable()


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
    if _forwarded_level is not None:
        forward_logs(_forwarded_level)


def _stop_at_exit() -> None:
    """A native thread must not enter an interpreter that is shutting down."""
    if _forwarded_level is not None:
        forward_logs(None)


os.register_at_fork(after_in_child=_resume_in_child)
atexit.register(_stop_at_exit)
