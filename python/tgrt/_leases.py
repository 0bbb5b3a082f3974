"""Keeps Python objects alive while native code uses their memory.

Native code may release memory on any thread at any time, even after the interpreter has exited, so
the release callback cannot be written in Python. The callback is libc's `time`, whose only effect
is to overwrite the 64-bit word that its argument points to. After each close and each wait,
`collect` polls those words and drops the references whose word has changed.
"""

import ctypes
from collections import deque
from typing import Any

from . import _system

RELEASE = _system.TIME

# `collect` stops after this many leases that are still in use, which bounds its cost.
_MAX_POLLS = 8


class Lease:
    """Keeps `owner` alive until native code calls `RELEASE` with the address of `record`."""

    def __init__(self, owner: object, record: Any = None) -> None:
        self.owner = owner
        self.record = ctypes.c_uint64() if record is None else record
        self.address = ctypes.addressof(self.record)
        self._word = ctypes.c_uint64.from_buffer(self.record)
        self._unreleased = self._word.value

    def is_released(self) -> bool:
        return self._word.value != self._unreleased


_held: set[Lease] = set()
watched: deque[Lease] = deque()
# Leaked on purpose: a kernel may still be running while the interpreter clears its modules.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_held))


def hold(lease: Lease) -> None:
    """Keeps a lease alive without polling it, while its buffer is still open."""
    _held.add(lease)


def watch(lease: Lease) -> None:
    """Makes `collect` poll a lease from now on."""
    _held.add(lease)
    watched.appendleft(lease)


def collect() -> None:
    """Drops the watched leases that native code has released."""
    polls_left = min(_MAX_POLLS, len(watched))
    while polls_left:
        try:
            lease = watched.popleft()
        except IndexError:
            return
        if lease.is_released():
            _held.discard(lease)
        else:
            watched.append(lease)
            polls_left -= 1
