"""Lets Ctrl-C end a compile. Python handles signals only when the main thread runs its code."""

import contextlib
import itertools
from collections.abc import Generator, Iterator

from . import _abi
from ._library import lib
from ._waiting import is_main_thread

# The checks that the library may call. One stays if a second Ctrl-C prevents its removal.
_installed: list[object] = []


def _watch(raised: list[BaseException]) -> Generator[int, object, None]:
    """Yields 1 once a signal's handler has raised.

    In a function, the handler could raise before the `try`, and ctypes would drop the exception.
    A generator resumes inside it.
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
    """Runs signal handlers while the block waits for a compiler, which is killed if one raises."""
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
