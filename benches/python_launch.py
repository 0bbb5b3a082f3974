"""Compares a launch from the Python package with a ctypes call of the same empty function."""

import ctypes
import os
import timeit
from ctypes import c_float, c_int, c_void_p

import tgrt

SIGNATURES = {3: "pfi", 8: "ppppfiii"}
TYPES = {"p": ("float *", c_void_p), "f": ("float", c_float), "i": ("int", c_int)}


def report(statements: dict[str, str], scope: dict[str, object], number: int) -> None:
    """Prints each statement's best time in ns. They alternate, so that noise affects them alike."""
    timers = {name: timeit.Timer(text, globals=scope) for name, text in statements.items()}
    rounds = [{name: timer.timeit(number) for name, timer in timers.items()} for _ in range(30)]
    for name in timers:
        print(name, min(times[name] for times in rounds) / number * 1e9)


def main() -> None:
    device = tgrt.Device("CPU")
    x = device.zeros(4, "float32")
    library = ctypes.CDLL(os.environ.get("TGRT_LIB") or "build/lib/libtgrt.so")
    library.tg_sync.argtypes = [c_void_p]
    scope: dict[str, object] = {"device": device, "x": x, "address": x.info.host_pointer}
    for count, letters in SIGNATURES.items():
        params = ", ".join(f"{TYPES[letter][0]} a{at}" for at, letter in enumerate(letters))
        kernel = device.compile(f"void empty({params}) {{}}", "empty")
        bare = ctypes.CFUNCTYPE(None, *(TYPES[letter][1] for letter in letters))(kernel.native)
        scope |= {"kernel": kernel, "bare": bare}
        args = ", ".join({"p": "x", "f": "2.0", "i": "4"}[letter] for letter in letters)
        launch, call = f"kernel({args})", f"bare({args.replace('x', 'address')})"
        report({f"launch_{count}": launch, f"ctypes_{count}": call}, scope, 10_000)
        device.sync()
    scope |= {"tg_sync": library.tg_sync, "handle": device.handle}
    syncs = {"sync": f"{launch}; device.sync()", "ctypes_sync": f"{launch}; tg_sync(handle)"}
    report(syncs, scope, 200)


if __name__ == "__main__":
    main()
