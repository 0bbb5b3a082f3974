"""Lets Ctrl-C cancel a compile.

Python runs signal handlers only while the main thread executes Python code. So a compile gets a
Python callback, which libtgrt polls while it waits for the compiler.
"""

import contextlib
import itertools
from collections.abc import Generator, Iterator

from . import _abi
from ._library import lib
from ._waits import is_main_thread

# Keeps installed callbacks alive. One stays here if a second Ctrl-C interrupts its removal.
_installed: list[object] = []


def _watch(raised: list[BaseException]) -> Generator[int, object, None]:
    """Yields 0 until a signal handler raises, then stores the exception and yields 1.

    This is a generator because a generator resumes inside its `try`. In a plain function the
    handler could raise before the `try` began, and ctypes would discard the exception.
    """
    try:
        for _ in itertools.repeat(None):
            yield 0
    except GeneratorExit:
        return
    except BaseException as error:
        raised.append(error)
    while True:
        yield 1


@contextlib.contextmanager
def interruptible_compile() -> Iterator[None]:
    """Runs signal handlers during a compile. If a handler raises, the compiler is killed."""
    if not is_main_thread():
        yield
        return
    raised: list[BaseException] = []
    watcher = _watch(raised)
    next(watcher)
    check = _abi.tg_cancel_check(watcher.send)
    _installed.append(check)
    try:
        lib.tg_compile_set_cancel_check(check, None)
        yield
    finally:
        lib.tg_compile_set_cancel_check(_abi.tg_cancel_check(), None)
        _installed.remove(check)
        if raised:
            raise raised.pop() from None
