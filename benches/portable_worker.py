"""The process that portable_runner.py starts. It calls its device's methods, and times them."""

import sys
import time
from multiprocessing.connection import Connection
from typing import Any

from portable_launch import Argument, Image, Launch, Local
from portable_peer import PeerDevice

import tgrt


class OwnDevice:
    """libtgrt's CPU device, with the same methods as `PeerDevice`."""

    def __init__(self) -> None:
        self.device = tgrt.Device("CPU")

    def convert(self, value: Argument) -> Any:
        match value:
            case bytes():
                buffer = self.device.alloc(len(value))
                buffer.write(value)
                return buffer
            case Image(width, height, pixels):
                image = self.device.image(width, height, "uint8", normalized=True)
                image.view().write(pixels)
                return image
            case Local(nbytes):
                return tgrt.Local(nbytes)
        return value

    def load(self, launch: Launch) -> str:
        """Returns a remark on how the kernel was compiled."""
        self.kernel = self.device.compile(
            launch.source, launch.entry, language=launch.language, flags=launch.options
        )
        self.arguments = list(map(self.convert, launch.arguments))
        if launch.language == "c":
            self.arguments.append(tgrt.GroupId(0))
            self.grid = tgrt.Grid(launch.items)
        elif launch.local:
            groups = [n // size for n, size in zip(launch.items, launch.local, strict=True)]
            self.grid = tgrt.Grid(groups, launch.local)
        else:
            self.grid = tgrt.Grid(launch.items, items=True)
        return self.kernel.scalar_reason or f"{self.kernel.vector_width} lanes"

    def run(self, launches: int) -> None:
        for _ in range(launches):
            self.kernel(*self.arguments, grid=self.grid)
        self.device.sync()

    def output(self, nbytes: int) -> bytes:
        return bytes(self.arguments[0].view(0, nbytes).read())


def serve(connection: Connection, device: OwnDevice | PeerDevice) -> None:
    while True:
        method, argument = connection.recv()
        start = time.perf_counter_ns()
        try:
            result = getattr(device, method)(argument)
        except (RuntimeError, tgrt.Error) as error:
            result = RuntimeError(str(error))
        connection.send((result, time.perf_counter_ns() - start))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), PeerDevice() if sys.argv[2] == "peer" else OwnDevice())
