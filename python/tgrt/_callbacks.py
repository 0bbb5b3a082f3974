"""Calls Python functions from a queue, but never after the interpreter has begun to exit.

A native thread that enters a finalizing interpreter crashes the process. So each callback is queued
as two commands: libc's `sem_wait` on a semaphore that was posted when the callback was submitted,
and then the Python function. At exit the semaphore is drained, so a thread that reaches a callback
later blocks in `sem_wait` until the process ends.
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
_sem_wait = ctypes.cast(_libc.sem_wait, _abi.tg_callback)
_semaphore = (ctypes.c_uint64 * 8)()  # Room for any libc's sem_t.
_keys = itertools.count(1)
_pending: dict[int, Callable[[Error | None], bool]] = {}
_running: set[int] = set()

exiting = False
# The number of callbacks that were dropped at exit. Each blocks its queue permanently.
abandoned = 0


@_abi.tg_callback  # type: ignore[misc]
def _trampoline(key: int, status: int) -> int:
    _running.add(key)
    try:
        return tg.OK if _pending[key](failure(status) if status else None) else tg.ERROR_CANCELLED
    finally:
        _pending.pop(key, None)
        _running.discard(key)


def submit(queue: int, function: Callable[[Error | None], bool]) -> None:
    """Queues a call of `function`, which must not raise. Returning False fails the queue."""
    if exiting:
        raise CancelledError("cannot queue a callback, as the interpreter is exiting")
    key = next(_keys)
    _libc.sem_post(_semaphore)
    try:
        call(lib.tg_queue_callback, queue, _sem_wait, _semaphore)
    except Error:
        _libc.sem_trywait(_semaphore)
        raise
    _pending[key] = function
    try:
        call(lib.tg_queue_callback, queue, _trampoline, key)
    except Error:
        del _pending[key]
        raise


def _wait_for_pending(remaining: int) -> None:
    """Waits, for at most the grace period, until only `remaining` callbacks are pending."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while len(_pending) > remaining and time.monotonic() < deadline:
        time.sleep(0.001)


def _shut_down() -> None:
    global exiting, abandoned
    try:
        _wait_for_pending(0)
    finally:
        exiting = True
        while _libc.sem_trywait(_semaphore) == 0:
            abandoned += 1
        _wait_for_pending(abandoned)
        while _running:
            time.sleep(0.001)


def _reset() -> None:
    _libc.sem_init(_semaphore, 0, 0)
    _pending.clear()
    _running.clear()


_reset()
# Leaked on purpose: native threads may wait on it after the interpreter has freed this module.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_semaphore))
os.register_at_fork(after_in_child=_reset)
atexit.register(_shut_down)
