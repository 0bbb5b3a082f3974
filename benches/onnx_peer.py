"""Compares a bundle with the same model on ONNX Runtime. Every turn is a new process."""

import compileall
import importlib.util
import pickle
import statistics
import sys
from pathlib import Path

import numpy as np
from measurement import THREADS, Peer, Unavailable, peak_memory, run, time_to_output
from model_run import Arrays
from peers import describe_peer

NAME = "ONNX Runtime"
TOLERANCE, SPEED_TURNS, START_TURNS = 1e-4, 5, 5


def require() -> None:
    if not importlib.util.find_spec("onnxruntime"):
        raise Unavailable(f"{NAME} is not installed")


def image() -> Arrays:
    return {"image": np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype("f4")}


def optimise(model: Path, path: Path) -> None:
    """Saves the model as ONNX Runtime optimises it for this machine."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path)
    # With its weights in a second file, the model starts sooner and in less memory.
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", f"{path.name}.data"
    )
    # Silences the warning that the optimised file suits only this machine.
    options.log_severity_level = 3
    onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def medians(turns: list[list[float]]) -> list[float]:
    return list(map(statistics.median, zip(*turns, strict=True)))


class Comparison:
    """One model on both sides, with the inputs of each case. Its files go in `folder`."""

    def __init__(self, bundle: Path, model: Path, cases: list[Arrays], folder: Path) -> None:
        self.bundle, self.model, self.folder = bundle, model, folder
        self.cases, self.outputs = folder / "cases.pickle", folder / "outputs.pickle"
        self.cases.write_bytes(pickle.dumps(cases))

    def command(self, model: Path, *outputs: Path) -> list[str | Path]:
        return [sys.executable, "benches/model_run.py", model, self.cases, *outputs]

    def peer(self) -> Peer:
        command = self.command(self.model, self.outputs)
        return describe_peer(NAME, command, TGRT_THREADS=str(THREADS))

    def results(self, model: Path, threads: int) -> list[tuple[Arrays, float]]:
        run(self.command(model, self.outputs), TGRT_THREADS=str(threads))
        return list(pickle.loads(self.outputs.read_bytes()))

    def check(self, outputs: Arrays, expected: Arrays) -> None:
        for name, want in expected.items():
            got, limit = outputs[name], TOLERANCE * np.ptp(want)
            if got.shape != want.shape or not np.abs(got - want).max() <= limit:
                raise SystemExit(f"{self.bundle.name}: {name} {want.shape} differs from {NAME}'s")

    def speeds(self, threads: int) -> list[list[float]]:
        """Returns libtgrt's and the peer's nanoseconds for each case, and checks the outputs."""

        def turn() -> list[list[float]]:
            sides = self.results(self.bundle, threads), self.results(self.model, threads)
            times = []
            for (outputs, ours), (expected, theirs) in zip(*sides, strict=True):
                self.check(outputs, expected)
                times.append([ours, theirs])
            return times

        turns = [turn() for _ in range(SPEED_TURNS)]
        return [medians(list(case)) for case in zip(*turns, strict=True)]

    def starts(self) -> list[tuple[float, float]]:
        """Returns both sides' time to the first output, and then both sides' peak memory.

        For each figure, the peer loads whichever of its files is better.
        """
        optimised = self.folder / "model.optimised.onnx"
        optimise(self.model, optimised)
        # An installed package has its bytecode, as the peer's does.
        compileall.compile_dir("python/tgrt", quiet=1)
        commands = list(map(self.command, [self.bundle, self.model, optimised]))
        threads = str(THREADS)
        # Memory is measured first, which also puts each file in the page cache.
        peaks = [peak_memory(command, TGRT_THREADS=threads)[1] for command in commands]
        turns = [
            [time_to_output(command, TGRT_THREADS=threads) for command in commands]
            for _ in range(START_TURNS)
        ]
        return [(ours, min(theirs)) for ours, *theirs in (medians(turns), peaks)]
