"""Compares the bundle examples with peers: ResNet-18 with ONNX Runtime, GPT-2 with llama.cpp."""

import importlib.util
import json
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import llama
import numpy as np
from measurement import BUILD, THREADS, Row, Section, Unavailable, peak_memory, run, time_to_output
from peers import describe_peer

Command = Sequence[str | Path]

GPT2, RESNET = BUILD / "bundles/gpt2", BUILD / "bundles/resnet18.tgrt"
PROMPT = "The best way to run a kernel is"
TOKENS, GPT2_TURNS = 64, 3
WARM_UP, IMAGES, RESNET_TURNS = 2, 10, 5


def comparison_rows(model: str, work: str, peer: str, turns: list[tuple[float, ...]]) -> Section:
    """Yields the rows for one model.

    Each turn is libtgrt's (run time, start-up time, peak memory), followed by the peer's.
    """
    speed, start, memory, *theirs = map(statistics.median, zip(*turns, strict=True))
    yield Row.faster(f"{model} bundle, {work}", speed, peer, theirs[0])
    yield Row.faster(f"{model} bundle, start to output", start, peer, theirs[1])
    yield Row.within(f"{model} bundle, peak memory", memory, peer, theirs[2], unit="B")


def gpt2_rows() -> Section:
    yield llama.peer()
    run(["make", "build/runners/gpt2", GPT2 / "model.tgrt"])
    options = ["--prompt", PROMPT, "--ids", "--tokens"]
    runner: Command = [BUILD / "runners/gpt2", GPT2, *options]
    expected = run([BUILD / "examples/gpt2", llama.MODEL, *options, str(TOKENS)]).stdout
    prompt = run([BUILD / "runners/gpt2", GPT2, "--prompt", PROMPT, "--tokenize"]).stdout.split()

    def turn() -> tuple[float, ...]:
        done, memory = peak_memory([*runner, str(TOKENS)])
        if done.stdout != expected:
            raise SystemExit("the GPT-2 bundle's tokens differ from the gpt2 example's")
        ours = 1e9 / float(done.stderr.split()[0]), time_to_output([*runner, "1"]), memory
        rate, memory = llama.rate_and_memory(TOKENS)
        # llama-bench prints a bracket before it does any work, so time its last byte.
        start = time_to_output([*llama.command(len(prompt), 0), "--no-warmup"], last=True)
        return *ours, 1e9 / rate, start, memory

    yield from comparison_rows(
        "GPT-2", "decode a token", "llama.cpp", [turn() for _ in range(GPT2_TURNS)]
    )


def resnet_rows(folder: Path) -> Section:
    if not importlib.util.find_spec("onnxruntime"):
        raise Unavailable("ONNX Runtime is not installed")
    import resnet18_onnx

    run(["make", RESNET])
    optimised, images = folder / "resnet18.onnx", folder / "images.npy"
    resnet18_onnx.write(BUILD / "models/resnet18/model.safetensors", optimised)
    shape = WARM_UP + IMAGES, 3, 224, 224
    np.save(images, np.random.default_rng(0).normal(size=shape).astype("f4"))
    np.save(folder / "first.npy", np.load(images)[:1])

    def command(model: Path, inputs: Path) -> Command:
        return [sys.executable, "benches/resnet18_run.py", model, str(THREADS), inputs]

    yield describe_peer("ONNX Runtime", [*command(optimised, images), "describe"])

    def side(model: Path) -> tuple[list[list[float]], tuple[float, ...]]:
        lines = run(command(model, images)).stdout.splitlines()
        results = list(map(json.loads, lines))
        speed = statistics.median(result["ns"] for result in results[WARM_UP:])
        once = command(model, folder / "first.npy")
        return [r["output"] for r in results], (speed, time_to_output(once), peak_memory(once)[1])

    def turn() -> tuple[float, ...]:
        (got, ours), (expected, theirs) = side(RESNET), side(optimised)
        if not np.allclose(got, expected, rtol=1e-3, atol=1e-7):
            raise SystemExit("the ResNet-18 bundle's output differs from ONNX Runtime's")
        return *ours, *theirs

    turns = [turn() for _ in range(RESNET_TURNS)]
    yield from comparison_rows("ResNet-18", "one image", "ONNX Runtime", turns)


def rows() -> Section:
    with tempfile.TemporaryDirectory() as folder:
        yield from resnet_rows(Path(folder))
    yield from gpt2_rows()
