"""Exports ONNX models as bundles, and compares the bundles with ONNX Runtime."""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx_peer
from measurement import Row, Section, peak_memory, show, show_goal, show_ratio
from model_run import Arrays
from onnx_peer import NAME, Comparison, image

SETTINGS = {1: "one thread", 2: "two threads"}
EXPORT_LIMIT = 120e9


class Model(NamedTuple):
    """`cases` has the inputs for each suffix of the label. The first case measures start-up."""

    label: str
    name: str
    cases: dict[str, Arrays]
    options: str = ""


def tokens(*shape: int) -> Arrays:
    ids = np.random.default_rng(0).integers(1000, 30000, shape, np.int64)
    ones, zeros = np.ones_like(ids), np.zeros_like(ids)
    return {"input_ids": ids, "attention_mask": ones, "token_type_ids": zeros}


def models() -> list[Model]:
    texts = {f" {n}×{length}": tokens(n, length) for n, length in [(1, 128), (1, 16), (8, 128)]}
    return [
        Model("MiniLM", "minilm", texts, "--dim batch_size=1..8 --dim sequence_length=1..512"),
        Model("ResNet-18", "resnet18", {"": image()}),
        Model("ResNet-50", "resnet50", {"": image()}),
        Model("ViT-B/16", "vit", {"": image()}),
    ]


def export_rows(model: Model, source: Path, bundle: Path) -> Iterator[Row]:
    """Writes the bundle, with empty compiler caches."""
    command = [sys.executable, "-m", "tgrt.export", str(source), "-o", str(bundle), "--no-check"]
    cache, start = bundle.with_name("cache"), time.perf_counter_ns()
    _, peak = peak_memory(
        command + model.options.split(), TGRT_CACHE_DIR=str(cache), CACHEDB=f"{cache}.db"
    )
    taken, work = time.perf_counter_ns() - start, f"ONNX {model.label}, export"
    goal = show_goal(f"< {show(EXPORT_LIMIT, 'ns')}", taken < EXPORT_LIMIT)
    yield Row(work, show(taken, "ns"), "", "", goal)
    yield Row.within(f"{work}'s peak memory", peak, "weights", source.stat().st_size, 3, "B")


def model_rows(model: Model, source: Path, folder: Path, ratios: dict[int, list[float]]) -> Section:
    """Yields one model's rows, and adds its speed ratios to those of each number of threads."""
    bundle, work = folder / f"{model.name}.tgrt", f"ONNX {model.label}"
    comparison = Comparison(bundle, source, list(model.cases.values()), folder)
    yield comparison.peer()
    yield from export_rows(model, source, bundle)
    for threads, setting in SETTINGS.items():
        for case, (ours, theirs) in zip(model.cases, comparison.speeds(threads), strict=True):
            ratios[threads].append(theirs / ours)
            yield Row.faster(f"{work}{case}, {setting}", ours, NAME, theirs, 0.8)
    start, memory = comparison.starts()
    yield Row.faster(f"{work}, start to output", start[0], NAME, start[1], 2)
    yield Row.within(f"{work}, peak memory", memory[0], NAME, memory[1], 0.8, "B")


def rows() -> Section:
    onnx_peer.require()
    from onnx_files import fetch

    ratios: dict[int, list[float]] = {threads: [] for threads in SETTINGS}
    for model in models():
        with tempfile.TemporaryDirectory() as folder:
            yield from model_rows(model, fetch(model.name), Path(folder), ratios)
    for threads, setting in SETTINGS.items():
        mean = statistics.geometric_mean(ratios[threads])
        speed, goal = f"{show_ratio(mean)} as fast", show_goal("≥ 1×", mean >= 1)
        yield Row(f"ONNX, geometric mean, {setting}", "", NAME, speed, goal)
