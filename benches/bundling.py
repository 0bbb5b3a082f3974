"""The bundle examples, beside stock tinygrad running the same kernels on its CPU device."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from measuring import BUILD, Row, run
from PIL import Image

sys.path.insert(0, "python")
import tgrt

Command = Sequence[str | Path]

STOCK = [sys.executable, "benches/tinygrad_models.py"]
GPT2, RESNET = BUILD / "bundles/gpt2", BUILD / "bundles/resnet18.tgrt"
PROMPT = "The best way to run a kernel is"
TOKENS, IMAGES, TURNS = 32, 6, 3
# tinygrad's JIT compiles in its first call and captures in its second.
WARM_UP = 2


def timed(command: Command) -> tuple[float, list[str]]:
    """The nanoseconds from starting a command to its first output, and all of its lines."""
    start = time.perf_counter_ns()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout
        first = child.stdout.read(1)
        elapsed = time.perf_counter_ns() - start
        lines = (first + child.stdout.read()).decode().splitlines()
    if child.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed with status {child.returncode}")
    return elapsed, lines


def stock(*args: str | Path) -> tuple[float, list[dict[str, Any]]]:
    first, lines = timed([*STOCK, *args])
    return first, [json.loads(line) for line in lines]


def require(same: bool, model: str) -> None:
    if not same:
        raise SystemExit(f"the {model} bundle's output differs from tinygrad's")


def memory_row(model: str, bundle: Path, command: Command) -> Row:
    with tgrt.Bundle(bundle) as described:
        held = sum(tensor.nbytes for tensor in described.tensors if tensor.function is None)
    # A child's peak starts at its parent's size, so a small process goes in between.
    peak = int(run(["time", "-f", "%M", *command]).stderr.splitlines()[-1]) * 1024
    return Row.within(
        f"{model} bundle, peak memory", peak, "weights, state, arenas", held, 1.15, "B"
    )


def speed_rows(model: str, work: str, turns: list[tuple[float, ...]]) -> Iterator[Row]:
    """Each turn has our time and tinygrad's for the work, and then for the start."""
    ours, theirs, our_start, their_start = map(statistics.median, zip(*turns, strict=True))
    yield Row.faster(f"{model} bundle, {work}", ours, "tinygrad JIT", theirs, 1.4)
    yield Row.faster(f"{model} bundle, start to output", our_start, "tinygrad", their_start, 20)


def gpt2_rows() -> Iterator[Row]:
    runner: Command = [BUILD / "runners/gpt2", GPT2, "--prompt", PROMPT]
    generate = [*runner, "--ids", "--tokens", str(TOKENS)]
    prompt = run([*runner, "--tokenize"]).stdout.split()
    stock("gpt2", "1", *prompt)  # This fills its compile cache.

    def turn() -> tuple[float, ...]:
        their_start, results = stock("gpt2", str(TOKENS), *prompt)
        our_start, _ = timed([*runner, "--ids", "--tokens", "1"])
        done = run(generate)
        require(done.stdout.split() == [str(result["next"]) for result in results], "GPT-2")
        theirs = statistics.mean(result["ns"] for result in results[1 + WARM_UP :])
        return 1e9 / float(done.stderr.split()[0]), theirs, our_start, their_start

    yield from speed_rows("GPT-2", "decode a token", [turn() for _ in range(TURNS)])
    yield memory_row("GPT-2", GPT2 / "model.tgrt", generate)


def resnet_rows(folder: Path) -> Iterator[Row]:
    images = np.random.default_rng(0).normal(size=(WARM_UP + IMAGES, 3, 224, 224)).astype("f4")
    np.save(folder / "images.npy", images)
    np.save(folder / "first.npy", images[:1])
    write_photo(folder / "photo.jpg")
    runner: Command = [BUILD / "runners/resnet18", RESNET, folder / "photo.jpg"]
    stock("resnet18", folder / "first.npy")  # This fills its compile cache.

    def turn(model: tgrt.Instance) -> tuple[float, ...]:
        their_start, results = stock("resnet18", folder / "images.npy")
        our_start, _ = timed(runner)
        times = []
        for image, result in zip(images, results, strict=True):
            start = time.perf_counter_ns()
            output = model(image=image[None])["output"]
            times.append(time.perf_counter_ns() - start)
            require(np.allclose(output[0], result["output"], rtol=1e-3, atol=1e-7), "ResNet-18")
        theirs = statistics.median(result["ns"] for result in results[WARM_UP:])
        return statistics.median(times[WARM_UP:]), theirs, our_start, their_start

    with tgrt.Device("CPU") as cpu, tgrt.Bundle(RESNET, cpu) as bundle:
        turns = [turn(bundle.instantiate()) for _ in range(TURNS)]
    yield from speed_rows("ResNet-18", "one image", turns)
    yield memory_row("ResNet-18", RESNET, runner)


def write_photo(path: Path) -> None:
    """Noise, at the size of a typical ImageNet photo."""
    Image.fromarray(np.random.default_rng(0).integers(256, size=(375, 500, 3), dtype="u1")).save(
        path
    )


def rows() -> Iterator[Row]:
    run(["make", "build/runners/gpt2", "build/runners/resnet18", GPT2 / "model.tgrt", RESNET])
    yield from gpt2_rows()
    with tempfile.TemporaryDirectory() as folder:
        yield from resnet_rows(Path(folder))
