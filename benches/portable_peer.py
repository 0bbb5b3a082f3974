"""Runs a launch on an OpenCL runtime through direct calls.

libtgrt's CL device is not used, because it also asks for a program's binary and argument names,
which would slow the peer's compiles.
"""

import ctypes
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from portable_launch import Argument, Image, Launch, Local

DEVICE_TYPE_CPU, MEM_COPY_HOST_PTR, PROGRAM_BUILD_LOG = c_uint64(2), c_uint64(32), 0x1183
RGBA_UNORM_INT8 = (c_uint * 2)(0x10B5, 0x10D2)


class PeerDevice:
    """The CPU of the only runtime in OCL_ICD_VENDORS. Objects last until the process ends."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libOpenCL.so.1")
        platform, self.device = c_void_p(), c_void_p()
        self.call("GetPlatformIDs", 1, byref(platform), None)
        self.call("GetDeviceIDs", platform, DEVICE_TYPE_CPU, 1, byref(self.device), None)
        self.context = self.create("Context", None, 1, byref(self.device), None, None)
        self.queue = self.create("CommandQueue", self.context, self.device, c_uint64(0))

    def call(self, name: str, *args: Any) -> None:
        if status := getattr(self.library, f"cl{name}")(*args):
            raise RuntimeError(f"cl{name} failed with {status}")

    def create(self, name: str, *args: Any) -> c_void_p:
        function, status = getattr(self.library, f"clCreate{name}"), c_int()
        function.restype = c_void_p
        handle = c_void_p(function(*args, byref(status)))
        if status:
            raise RuntimeError(f"clCreate{name} failed with {status.value}")
        return handle

    def build(self, launch: Launch) -> c_void_p:
        source, options = c_char_p(launch.source.encode()), " ".join(launch.options).encode()
        program = self.create("ProgramWithSource", self.context, 1, byref(source), None)
        if self.library.clBuildProgram(program, 0, None, options, None, None):
            log = ctypes.create_string_buffer(1 << 20)
            into = c_size_t(len(log)), log, None
            self.call("GetProgramBuildInfo", program, self.device, PROGRAM_BUILD_LOG, *into)
            raise RuntimeError(log.value.decode(errors="replace"))
        return program

    def convert(self, value: Argument) -> Any:
        memory = self.context, MEM_COPY_HOST_PTR
        match value:
            case bytes():
                return self.create("Buffer", *memory, c_size_t(len(value)), value)
            case Image(width, height, pixels):
                sizes = map(c_size_t, [width, height, 0])
                return self.create("Image2D", *memory, RGBA_UNORM_INT8, *sizes, pixels)
            case Local():
                return value
        return c_int(value) if isinstance(value, int) else c_float(value)

    def load(self, launch: Launch) -> str:
        self.kernel = self.create("Kernel", self.build(launch), launch.entry.encode())
        self.arguments = list(map(self.convert, launch.arguments))
        for index, value in enumerate(self.arguments):
            is_local = isinstance(value, Local)
            size = c_size_t(value.nbytes if is_local else ctypes.sizeof(value))
            self.call("SetKernelArg", self.kernel, index, size, None if is_local else byref(value))
        sizes = c_size_t * len(launch.items)
        local = sizes(*launch.local) if launch.local else None
        self.grid = len(launch.items), None, sizes(*launch.items), local
        return ""

    def run(self, launches: int) -> None:
        for _ in range(launches):
            self.call("EnqueueNDRangeKernel", self.queue, self.kernel, *self.grid, 0, None, None)
        self.call("Finish", self.queue)

    def output(self, nbytes: int) -> bytes:
        data = ctypes.create_string_buffer(nbytes)
        part = c_size_t(0), c_size_t(nbytes), data
        self.call("EnqueueReadBuffer", self.queue, self.arguments[0], 1, *part, 0, None, None)
        return data.raw
