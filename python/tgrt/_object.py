"""What every object with a handle shares: it frees itself, and is a context manager."""

import sys
from typing import Any, ClassVar, NoReturn, TypeVar

from . import _callbacks, _leases

_Self = TypeVar("_Self", bound="Object")


class Object:
    """Owns a handle. A closed one keeps its stale handle, which the library then refuses."""

    _free: ClassVar[Any]
    _owned = False
    _lease: _leases.Lease | None = None

    def __init__(self, handle: int) -> None:
        self._handle = handle
        self._owned = True

    @property
    def handle(self) -> int:
        """The C API's handle, borrowed, for passing to native code."""
        return self._handle

    def close(self) -> None:
        """Frees it now. Queued work that uses it still runs, and closing again does nothing."""
        if not self._owned:
            return
        self._owned = False
        # This fails only in a forked child, where there is nothing to free.
        self._free(self._handle)
        lease, self._lease = self._lease, None
        if lease:
            _leases.expect_end(lease)
        if _leases.ending:
            _leases.collect()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # The defaults outlive this module's globals at exit.
    def __del__(self, is_finalizing: Any = sys.is_finalizing, callbacks: Any = _callbacks) -> None:
        if not is_finalizing():
            self.close()
        elif self._owned and callbacks.abandoned == 0:
            # Otherwise it might cancel a wait, and take this thread into an abandoned callback.
            self._free(self._handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a tgrt.{type(self).__name__} cannot be copied or pickled")


def handle_of(value: object, kind: type[Object]) -> int:
    if not isinstance(value, kind):
        raise TypeError(f"expected a tgrt.{kind.__name__}, not {type(value).__name__}")
    return value._handle
