"""Runs Python functions from a queue, but never once the interpreter has begun to exit.

A native thread that enters a finalizing interpreter takes the process down. So each call is two
commands: libc's `sem_wait`, which takes a ticket, and then the Python function. At exit the
remaining tickets are withdrawn, and a thread that comes later sleeps until the process ends.
"""

import atexit
import ctypes
import itertools
import os
import time
from collections.abc import Callable

from . import _abi
from . import _constants as tg
from ._errors import CancelledError, Error
from ._library import call, failure, lib

_GRACE_SECONDS = 1.0

_libc = ctypes.CDLL(None)
_take_ticket = ctypes.cast(_libc.sem_wait, _abi.tg_callback)
_tickets = (ctypes.c_uint64 * 8)()  # Room for any libc's sem_t.
_keys = itertools.count(1)
_pending: dict[int, Callable[[Error | None], bool]] = {}
_running: set[int] = set()

exiting = False
# How many callbacks will never be called, and hold up their queues for good.
abandoned = 0


@_abi.tg_callback  # type: ignore[misc]
def _enter(key: int, status: int) -> int:
    _running.add(key)
    try:
        return tg.OK if _pending[key](failure(status) if status else None) else tg.ERROR_CANCELLED
    finally:
        _pending.pop(key, None)
        _running.discard(key)


def submit(queue: int, function: Callable[[Error | None], bool]) -> None:
    """Queues `function`, which does not raise, and returns false to fail the queue."""
    if exiting:
        raise CancelledError("cannot queue a callback, as the interpreter is exiting")
    key = next(_keys)
    _libc.sem_post(_tickets)
    try:
        call(lib.tg_queue_callback, queue, _take_ticket, _tickets)
    except Error:
        _libc.sem_trywait(_tickets)
        raise
    _pending[key] = function
    try:
        call(lib.tg_queue_callback, queue, _enter, key)
    except Error:
        del _pending[key]
        raise


def _allow_time(remaining: int) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    while len(_pending) > remaining and time.monotonic() < deadline:
        time.sleep(0.001)


def _shut_down() -> None:
    global exiting, abandoned
    try:
        _allow_time(0)
    finally:
        exiting = True
        while _libc.sem_trywait(_tickets) == 0:
            abandoned += 1
        _allow_time(abandoned)
        while _running:
            time.sleep(0.001)


def _start_afresh() -> None:
    _libc.sem_init(_tickets, 0, 0)
    _pending.clear()
    _running.clear()


_start_afresh()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_tickets))
os.register_at_fork(after_in_child=_start_afresh)
atexit.register(_shut_down)
