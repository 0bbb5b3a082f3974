"""Makes waits interruptible by Ctrl-C.

Python runs signal handlers only on the main thread, between native calls. So the main thread waits
in short slices.
"""

import threading
import time
from collections.abc import Callable

from . import _callbacks, _leases
from . import _constants as tg
from ._errors import CancelledError
from ._library import failure

_SLICE_NS = 50_000_000


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def wait(attempt: Callable[[int], int], timeout: float | None) -> None:
    """Calls `attempt(timeout_ns)` until it no longer times out, or `timeout` seconds pass."""
    if timeout is None or timeout >= tg.FOREVER / 1e9:
        # An untimed wait is faster, because the waiting thread runs queued CPU work itself. It
        # cannot be interrupted, so the main thread does not use it.
        step = _SLICE_NS if is_main_thread() else tg.FOREVER
        while (status := attempt(step)) == tg.ERROR_TIMEOUT:
            if _callbacks.abandoned:
                raise CancelledError("gave up waiting, as the interpreter is exiting")
    else:
        status = _wait_for(attempt, timeout)
    if status:
        raise failure(status)
    if _leases.watched:
        _leases.collect()


def _wait_for(attempt: Callable[[int], int], timeout: float) -> int:
    if not timeout >= 0:
        raise ValueError(f"the timeout is {timeout}; it must be 0 or more seconds, or None")
    left = int(timeout * 1e9)
    deadline = time.monotonic_ns() + left
    while (status := attempt(min(left, _SLICE_NS))) == tg.ERROR_TIMEOUT:
        if (left := deadline - time.monotonic_ns()) <= 0:
            break
    return status
