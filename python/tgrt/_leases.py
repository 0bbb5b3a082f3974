"""Keeps Python objects alive for as long as native code uses their memory.

Native code finishes on any thread and at any time, even after the interpreter is gone, so its
release function cannot be Python. It is libc's `time`, which only overwrites the word that it is
given. Closing an object and finishing a wait look for such words, and let their owners go.
"""

import ctypes
from collections import deque
from typing import Any

RELEASE = ctypes.cast(ctypes.CDLL(None).time, ctypes.c_void_p).value

# How many leases that are still in use one `collect` looks at, so that its cost is bounded.
_PATIENCE = 8


class Lease:
    """Holds `owner` until `RELEASE` is called with the address of `record`."""

    def __init__(self, owner: object, record: Any = None) -> None:
        self.owner = owner
        self.record = ctypes.c_uint64() if record is None else record
        self.address = ctypes.addressof(self.record)
        self._word = ctypes.c_uint64.from_buffer(self.record)
        self._unreleased = self._word.value

    def is_over(self) -> bool:
        return self._word.value != self._unreleased


_held: set[Lease] = set()
ending: deque[Lease] = deque()
# A kernel may still be running while the interpreter clears its modules.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_held))


def hold(lease: Lease) -> None:
    _held.add(lease)


def expect_end(lease: Lease) -> None:
    """Has `collect` watch a lease from now on."""
    _held.add(lease)
    ending.appendleft(lease)


def collect() -> None:
    patience = min(_PATIENCE, len(ending))
    while patience:
        try:
            lease = ending.popleft()
        except IndexError:
            return
        if lease.is_over():
            _held.discard(lease)
        else:
            ending.append(lease)
            patience -= 1
