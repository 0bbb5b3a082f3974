"""What the package needs from the operating system: native functions that libtgrt can call back.

A `Semaphore` has `post` and `try_wait` methods. Its `wait` is a native `tg_callback` that takes
`handle` as its argument and returns 0. A semaphore is never destroyed, because native threads may
wait on it after the interpreter has exited.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_uint32, c_uint64, c_void_p


def _address(function: object) -> int:
    return ctypes.cast(function, c_void_p).value or 0  # type: ignore[arg-type]


if sys.platform == "win32":
    LIBRARY = "tgrt.dll"
    CHECKOUT_FOLDER = "build/windows"
    # The address of the C library's `time`, with a 64-bit `time_t`.
    TIME = _address(ctypes.CDLL("ucrtbase")._time64)

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateSemaphoreW.restype = _kernel32.VirtualAlloc.restype = c_void_p
    _COMMIT_AND_RESERVE, _READ_WRITE, _EXECUTE_READ = 0x3000, 0x04, 0x20

    def _checked(result: int | None) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    def _wait_without_timeout() -> int:
        """Returns the address of a function that calls `WaitForSingleObject(handle, INFINITE)`.

        Windows has no wait that takes only a handle, and a callback's second argument is a status.
        """
        wait = _address(_kernel32.WaitForSingleObject).to_bytes(8, "little")
        # mov edx, INFINITE; mov rax, wait; jmp rax
        code = b"\xba\xff\xff\xff\xff" + b"\x48\xb8" + wait + b"\xff\xe0"
        size, previous = c_size_t(len(code)), ctypes.byref(c_uint32())
        page = _checked(_kernel32.VirtualAlloc(None, size, _COMMIT_AND_RESERVE, _READ_WRITE))
        ctypes.memmove(page, code, len(code))
        _checked(_kernel32.VirtualProtect(c_void_p(page), size, _EXECUTE_READ, previous))
        return page

    class Semaphore:
        def __init__(self) -> None:
            self.handle = _checked(_kernel32.CreateSemaphoreW(None, 0, 2**31 - 1, None))
            self.wait = _wait_without_timeout()

        def post(self) -> None:
            _kernel32.ReleaseSemaphore(c_void_p(self.handle), 1, None)

        def try_wait(self) -> bool:
            return not _kernel32.WaitForSingleObject(c_void_p(self.handle), 0)

    def after_fork(function: Callable[[], None]) -> None:
        """Windows has no `fork`."""

else:
    _libc = ctypes.CDLL(None)
    CHECKOUT_FOLDER = "build/lib"
    TIME = _address(_libc.time)

    def after_fork(function: Callable[[], None]) -> None:
        """Calls `function` in each forked child."""
        os.register_at_fork(after_in_child=function)

    if sys.platform == "darwin":
        LIBRARY = "libtgrt.dylib"

        class Semaphore:
            """A Mach semaphore, because `sem_init` always fails on macOS."""

            def __init__(self) -> None:
                task, port = c_uint32.in_dll(_libc, "mach_task_self_"), c_uint32()
                if status := _libc.semaphore_create(task, ctypes.byref(port), c_int(0), c_int(0)):
                    raise OSError(f"semaphore_create failed with Mach error {status}")
                self.handle, self.wait = port.value, _address(_libc.semaphore_wait)

            def post(self) -> None:
                _libc.semaphore_signal(c_uint32(self.handle))

            def try_wait(self) -> bool:
                # The timeout is a struct of two 32-bit fields, which is passed in one register.
                return not _libc.semaphore_timedwait(c_uint32(self.handle), c_uint64(0))

    else:
        LIBRARY = "libtgrt.so"

        class Semaphore:
            def __init__(self) -> None:
                self._memory = (c_uint64 * 8)()  # Room for any libc's sem_t.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._memory))
                _libc.sem_init(self._memory, c_int(0), c_uint32(0))
                self.handle, self.wait = ctypes.addressof(self._memory), _address(_libc.sem_wait)

            def post(self) -> None:
                _libc.sem_post(self._memory)

            def try_wait(self) -> bool:
                return not _libc.sem_trywait(self._memory)
