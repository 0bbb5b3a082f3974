"""Compares llama.cpp on the ggml backend with the same llama.cpp on its own CPU code."""

import json
import re
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import llama
from measurement import (
    BUILD,
    THREADS,
    Peer,
    Row,
    Section,
    peak_memory,
    read_rate,
    run,
    show,
    show_goal,
    time_to_output,
)
from peers import SAMPLER, TOOLS, fair_peer

PROMPT, TOKENS, SHORT_PROMPT, STARTS = 512, 128, 16, 7
COLD_ALLOWANCE = 10e9
BACKEND = {"GGML_BACKEND_PATH": str(BUILD.resolve() / "lib/libggml-tgrt.so"), "TGRT_DEVICE": "CPU"}


class Model(NamedTuple):
    label: str
    name: str
    turns: int

    @property
    def path(self) -> Path:
        return BUILD / f"models/{self.name}.gguf"


SMOLLM2 = [
    Model(f"SmolLM2 {kind.upper()}", f"smollm2/{kind}", 3)
    for kind in ["f16", "q8_0", "q4_0", "q4_k_m"]
]
LARGE = Model("1.2B Q4_K_M", "large/q4_k_m", 2)


class Speed(NamedTuple):
    """Two rates in tokens per second, and the peak resident bytes."""

    prompt: float
    generation: float
    memory: float


@dataclass(frozen=True)
class Side:
    """llama-bench on one device, with settings for its environment."""

    device: str
    settings: dict[str, str]

    def given(self, **settings: str) -> "Side":
        return replace(self, settings=self.settings | settings)

    def command(self, model: Model, options: str) -> list[str | Path]:
        usual = f"-dev {self.device} -t {THREADS} -r 1 -o jsonl"
        return [llama.BENCH, "-m", model.path, *usual.split(), *options.split()]

    def speed(self, model: Model) -> Speed:
        done, peak = peak_memory(self.command(model, f"-p {PROMPT} -n {TOKENS}"), **self.settings)
        prompt, generation = (json.loads(line)["avg_ts"] for line in done.stdout.splitlines())
        return Speed(prompt, generation, peak)

    def first_token(self, model: Model) -> float:
        command = self.command(model, f"-p {SHORT_PROMPT} -n 0 --no-warmup")
        return time_to_output(command, last=False, **self.settings)


def describe(name: str, theirs: Side) -> Peer:
    command = theirs.command(SMOLLM2[0], "-p 0 -n 32")
    done = run(command, LD_PRELOAD=str(SAMPLER.resolve()), **theirs.settings)
    return fair_peer(name, llama.version(), json.loads(done.stdout)["n_threads"], done.stderr)


def check_device(ours: Side, model: Model) -> None:
    """Exits unless ggml's scheduler gives TGRT0 every matrix product. This also fills the cache."""
    command = ours.command(model, f"-p {SHORT_PROMPT} -n 1 --no-warmup --verbose")
    log = run(command, GGML_SCHED_DEBUG="2", **ours.settings).stderr
    if (devices := set(re.findall(r"\( *MUL_MAT\):.*?\[ *(\w+) ", log))) != {"TGRT0"}:
        raise SystemExit(f"{model.label} ran on {sorted(devices)}, and not on TGRT0 alone")


def speeds(model: Model, turns: int, *sides: Side) -> list[Speed]:
    """Returns each side's medians. The sides alternate, because the machine's speed drifts."""
    runs = zip(*([side.speed(model) for side in sides] for _ in range(turns)), strict=True)
    return [Speed(*map(statistics.median, zip(*each, strict=True))) for each in runs]


def rate_row(work: str, ours: float, theirs: float, target: float) -> Row:
    return Row.faster(work, ours, "llama.cpp", theirs, target, unit="tokens/s")


def large_generation_rows(ours: float, theirs: float) -> Iterator[Row]:
    """Either row may meet the target, since a model of this size can reach the memory's limit."""
    # Generating a token reads every weight once, and the file holds each weight once.
    rate, limit = ours * LARGE.path.stat().st_size / 1e9, read_rate()
    met = ours >= 1.1 * theirs or rate >= 0.85 * limit
    row = rate_row(f"{LARGE.label}, generation", ours, theirs, 1.1)
    yield replace(row, target=show_goal("≥ 1.1×, or the next row", met))
    row = Row.faster(f"{LARGE.label}, weights read", rate, "memory read", limit, unit="GB/s")
    yield replace(row, target=show_goal("≥ 0.85×, or the row before", met))


def speed_rows(model: Model, *sides: Side) -> Iterator[Row]:
    ours, theirs = speeds(model, model.turns, *sides)
    if model == LARGE:
        yield from large_generation_rows(ours.generation, theirs.generation)
    else:
        yield rate_row(f"{model.label}, generation", ours.generation, theirs.generation, 1.3)
    yield rate_row(f"{model.label}, prompt", ours.prompt, theirs.prompt, 1.2)
    yield Row.within(
        f"{model.label}, peak memory", ours.memory, "llama.cpp", theirs.memory, 1.1, "B"
    )


def start_rows(model: Model, ours: Side, theirs: Side) -> Iterator[Row]:
    # This run puts the model's file into the page cache.
    theirs.first_token(model)
    cold = ours.first_token(model)
    turns = [(ours.first_token(model), theirs.first_token(model)) for _ in range(STARTS)]
    warm, peer = map(statistics.median, zip(*turns, strict=True))
    yield Row.within(f"{model.label}, start to first token", warm, "llama.cpp", peer, 1.2)
    row = Row.within(f"{model.label}, the same with a cold cache", cold, "llama.cpp", peer)
    goal = f"≤ {show(COLD_ALLOWANCE, 'ns')} more"
    yield replace(row, target=show_goal(goal, cold <= peer + COLD_ALLOWANCE))


def avx2_rows(ours: Side, theirs: Side) -> Section:
    """Only ggml's CPU library depends on the processor, so it alone is built a second time."""
    run(["scripts/llama-build.sh", "--avx2", "ggml-cpu"])
    libraries = str(TOOLS.resolve() / "llama-avx2/build/bin")
    ours = ours.given(TGRT_KERNEL_TARGET="x86-64-v3", LD_LIBRARY_PATH=libraries)
    theirs = theirs.given(LD_LIBRARY_PATH=libraries)
    peer = describe("llama.cpp without AVX-512", theirs)
    if peer.vectors != "256 bits":
        raise SystemExit(f"{peer.name} uses vectors of {peer.vectors}")
    yield peer
    for model in [*SMOLLM2, LARGE]:
        check_device(ours, model)
        got, other = speeds(model, model.turns - 1, ours, theirs)
        yield rate_row(f"{model.label}, generation, AVX2", got.generation, other.generation, 1)
        yield rate_row(f"{model.label}, prompt, AVX2", got.prompt, other.prompt, 1)


def rows() -> Section:
    llama.version()
    run(["scripts/ggml-backend.sh"], LLAMA_CPP="")
    run(["scripts/llama-model.sh", *(model.name for model in [*SMOLLM2, LARGE])])
    ours, theirs = Side("TGRT0", BACKEND), Side("none", {})
    yield describe("llama.cpp", theirs)
    with tempfile.TemporaryDirectory() as folder:
        for model in [*SMOLLM2, LARGE]:
            # Each model has a cache of its own, so that its first start is cold.
            cached = ours.given(TGRT_CACHE_DIR=f"{folder}/{model.name}")
            starts = list(start_rows(model, cached, theirs))
            check_device(cached, model)
            yield from speed_rows(model, cached, theirs)
            yield from starts
        if "avx512f" in Path("/proc/cpuinfo").read_text().split():
            yield from avx2_rows(ours.given(TGRT_CACHE_DIR=f"{folder}/avx2"), theirs)
