"""An exception for each status of the C API."""

from . import _constants as tg


class Error(Exception):
    """A call into libtgrt failed. The message is the library's."""

    status: int = tg.ERROR_INTERNAL


class InvalidArgumentError(Error, ValueError):
    """An argument is wrong; the message says which."""

    status = tg.ERROR_INVALID_ARGUMENT


class InvalidHandleError(Error, ValueError):
    """The object is closed, or was inherited from the parent process through a fork."""

    status = tg.ERROR_INVALID_HANDLE


class NotFoundError(Error, LookupError):
    """A file or an entry point does not exist."""

    status = tg.ERROR_NOT_FOUND


class UnavailableError(Error):
    """A driver, device or compiler is missing."""

    status = tg.ERROR_UNAVAILABLE


class UnsupportedError(Error):
    """The request is valid, but this device or version cannot do it."""

    status = tg.ERROR_UNSUPPORTED


class OutOfMemoryError(Error, MemoryError):
    """Memory ran out, or a queue that is blocked on a signal is full."""

    status = tg.ERROR_OUT_OF_MEMORY


class CompileError(Error):
    """Source did not compile or link; the message has the compiler's log."""

    status = tg.ERROR_COMPILE


class FileError(Error, OSError):
    """Reading or writing a file failed."""

    status = tg.ERROR_IO


class TimedOutError(Error, TimeoutError):
    """A wait timed out. The work continues, and it is safe to wait again."""

    status = tg.ERROR_TIMEOUT


class DeviceFaultError(Error):
    """A kernel faulted, and the device cannot be used again."""

    status = tg.ERROR_DEVICE_FAULT


class CancelledError(Error):
    """The work will never run: its device or signal was closed, or an earlier callback raised."""

    status = tg.ERROR_CANCELLED


_BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}


def from_status(status: int, message: str) -> Error:
    error = _BY_STATUS.get(status, Error)(message)
    error.status = status
    return error
