"""Compares the bundle examples with peers: ResNet-18 with ONNX Runtime, GPT-2 with llama.cpp."""

import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

import llama
import onnx_peer
from measurement import BUILD, THREADS, Row, Section, peak_memory, run, time_to_output

Command = Sequence[str | Path]

GPT2, RESNET = BUILD / "bundles/gpt2", BUILD / "bundles/resnet18.tgrt"
PROMPT = "The best way to run a kernel is"
TOKENS, GPT2_TURNS = 64, 3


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
    onnx_peer.require()
    from onnx_files import ResNet

    run(["make", RESNET])
    model = folder / "resnet18.onnx"
    ResNet(BUILD / "models/resnet18").save(model, softmax=True)
    comparison = onnx_peer.Comparison(RESNET, model, [onnx_peer.image()], folder)
    yield comparison.peer()
    ours, theirs = zip(*comparison.speeds(THREADS), *comparison.starts(), strict=True)
    yield from comparison_rows("ResNet-18", "one image", onnx_peer.NAME, [ours + theirs])


def rows() -> Section:
    with tempfile.TemporaryDirectory() as folder:
        yield from resnet_rows(Path(folder))
    yield from gpt2_rows()
