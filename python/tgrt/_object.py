"""The base class of every object that owns a libtgrt handle."""

import sys
from typing import Any, ClassVar, NoReturn, TypeVar

from . import _callbacks, _leases

_Self = TypeVar("_Self", bound="Object")


class Object:
    """Owns a handle, and frees it on `close`, at the end of a `with` block, or when collected.

    A closed object keeps its stale handle, so using it raises `InvalidHandleError`.
    """

    _free: ClassVar[Any]
    _owned = False
    _lease: _leases.Lease | None = None

    def __init__(self, handle: int) -> None:
        self._handle = handle
        self._owned = True

    @property
    def handle(self) -> int:
        """The C API's handle, for passing to native code. This object still owns it."""
        return self._handle

    def close(self) -> None:
        """Frees the object now. Queued work that uses it still runs. Closing twice is harmless."""
        if not self._owned:
            return
        self._owned = False
        # This fails only in a forked child, where there is nothing to free.
        self._free(self._handle)
        lease, self._lease = self._lease, None
        if lease:
            _leases.watch(lease)
        if _leases.watched:
            _leases.collect()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Default arguments stay valid at exit, after this module's globals have been cleared.
    def __del__(self, is_finalizing: Any = sys.is_finalizing, callbacks: Any = _callbacks) -> None:
        if not is_finalizing():
            self.close()
        elif self._owned and callbacks.abandoned == 0:
            # Freeing can cancel a wait and run the queue on this thread, which would block for ever
            # in an abandoned callback.
            self._free(self._handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a tgrt.{type(self).__name__} cannot be copied or pickled")


def handle_of(value: object, kind: type[Object]) -> int:
    if not isinstance(value, kind):
        raise TypeError(f"expected a tgrt.{kind.__name__}, not {type(value).__name__}")
    return value._handle
