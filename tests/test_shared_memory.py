"""`DISK:shm:name` and Python's `multiprocessing.shared_memory` attach to each other's memory."""

import contextlib
import ctypes
import uuid
from ctypes import byref, c_size_t, c_uint32, c_void_p
from multiprocessing import resource_tracker
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import pytest

TG_MEM_WRITE_FILE = 8


def call(function, *args):
    library = ctypes.CDLL(Path(__file__).parent.parent / "build/lib/libtgrt.so")
    library.tg_last_error.restype = ctypes.c_char_p
    assert getattr(library, function)(*args) == 0, library.tg_last_error()


def make(function, *args):
    handle = c_void_p()
    call(function, *args, byref(handle))
    return handle


def writable(device, size):
    return make("tg_alloc", device, c_size_t(size), (c_uint32 * 2)(8, TG_MEM_WRITE_FILE))


def read(buffer, size):
    into = ctypes.create_string_buffer(size)
    call("tg_read", buffer, c_size_t(0), into, c_size_t(size))
    return into.raw


def write(buffer, offset, data):
    call("tg_write", buffer, c_size_t(offset), data, c_size_t(len(data)))


@pytest.fixture
def name():
    name = f"tgrt-test-{uuid.uuid4().hex}"
    yield name
    with contextlib.suppress(FileNotFoundError):
        SharedMemory(name).unlink()


def test_libtgrt_attaches_to_what_python_made(name):
    theirs = SharedMemory(name, create=True, size=6)
    theirs.buf[:] = b"python"
    device = make("tg_device_open", f"DISK:shm:{name}".encode())
    ours = make("tg_alloc", device, c_size_t(6), None)
    assert read(ours, 6) == b"python"
    write(writable(device, 2), 0, b"PY")
    assert bytes(theirs.buf) == b"PYthon"
    theirs.close()
    theirs.unlink()
    assert read(ours, 6) == b"PYthon"


def test_python_attaches_to_what_libtgrt_made_until_it_is_unlinked(name):
    device, cpu = (
        make("tg_device_open", f"DISK:shm:{name}".encode()),
        make("tg_device_open", b"CPU"),
    )
    mapped = make("tg_map", cpu, writable(device, 4097), None)
    write(mapped, 4093, b"tgrt")
    theirs = SharedMemory(name)
    # Python would unlink at exit even what it has only attached to.
    resource_tracker.unregister(f"/{name}", "shared_memory")
    assert bytes(theirs.buf) == bytes(4093) + b"tgrt"
    call("tg_device_unlink", device)
    with pytest.raises(FileNotFoundError):
        SharedMemory(name)
    theirs.buf[:4] = b"live"
    assert read(mapped, 4) == b"live"
    theirs.close()
