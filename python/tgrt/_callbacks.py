"""Calls Python functions from a queue, but never after the interpreter has begun to exit.

A native thread that enters a finalizing interpreter crashes the process. So each callback is queued
as two commands: a native wait on a semaphore that was posted when the callback was submitted, and
then the Python function. At exit the semaphore is drained, so a thread that reaches a callback
later waits until the process ends.
"""

import atexit
import itertools
import time
from collections.abc import Callable

from . import _abi, _system
from . import _constants as tg
from ._errors import CancelledError, Error
from ._library import call, failure, lib

_GRACE_SECONDS = 1.0

_semaphore = _system.Semaphore()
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
    _semaphore.post()
    try:
        call(lib.tg_queue_callback, queue, _abi.tg_callback(_semaphore.wait), _semaphore.handle)
    except Error:
        _semaphore.try_wait()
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
        while _semaphore.try_wait():
            abandoned += 1
        _wait_for_pending(abandoned)
        while _running:
            time.sleep(0.001)


def _reset() -> None:
    global _semaphore
    _semaphore = _system.Semaphore()
    _pending.clear()
    _running.clear()


_system.after_fork(_reset)
atexit.register(_shut_down)
