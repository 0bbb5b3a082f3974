"""Compares a bundle with ONNX Runtime, on seeded inputs of several sizes."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from .._bundle import Bundle
from .._device import Device
from ._lengths import Variable, evaluate
from ._nodes import Array, Input


def _sizes(variables: list[Variable]) -> list[dict[Variable, int]]:
    """The smallest lengths, some in between, and each axis at its largest in turn."""
    smallest = {each: each.low for each in variables}
    between = {each: min(each.high, int((each.low * each.high) ** 0.5) + 1) for each in variables}
    sizes = [smallest, between, *(smallest | {each: each.high} for each in variables)]
    return [size for i, size in enumerate(sizes) if size not in sizes[:i]]


def _seeded(node: Input, size: dict[Variable, int], random: np.random.Generator) -> Array:
    """Integers are 0 or 1, which suits tokens, masks and segment ids. Each row starts with a 1."""
    shape = [evaluate(length, size) for length in node.shape]
    if node.dtype.kind == "f":
        return np.asarray(random.standard_normal(shape), node.dtype)
    array = np.asarray(random.integers(0, 2, shape), node.dtype)
    if array.ndim:
        array[..., :1] = 1
    return array


def _difference(ours: Array, theirs: Array) -> float:
    """The largest difference, as a fraction of the expected range. Equal NaNs do not differ."""
    if ours.shape != theirs.shape:
        return np.inf
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    differs, finite = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs)), np.isfinite(theirs)
    gaps = np.nan_to_num(np.abs(ours[differs] - theirs[differs]), nan=np.inf, posinf=np.inf)
    scale = np.ptp(theirs[finite]) or np.abs(theirs[finite]).max() if finite.any() else 0
    return float(gaps.max(initial=0) / (scale or 1))


def _expected(model: Path, feeds: list[dict[str, Array]]) -> list[dict[str, Array]]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(None, feed), strict=True)) for feed in feeds]


def largest_difference(
    model: Path,
    bundle: Path,
    inputs: list[Input],
    variables: list[Variable],
    report: Callable[[str], None],
) -> float | None:
    random, sizes = np.random.default_rng(0), _sizes(variables)
    feeds = [{node.name: _seeded(node, size, random) for node in inputs} for size in sizes]
    try:
        expected = _expected(model, feeds)
    except Exception as cause:  # ONNX Runtime's errors have no other base class.
        report(f"Not checked, because ONNX Runtime failed: {cause}")
        return None
    instance, worst = Bundle(bundle, Device("CPU")).instantiate(), 0.0
    for size, feed, theirs in zip(sizes, feeds, expected, strict=True):
        ours = instance(**feed)
        difference = max(_difference(ours[name], theirs[name]) for name in theirs)
        lengths = ", ".join(f"{each.name}={length}" for each, length in size.items())
        report(f"Checked {lengths or 'one input'}: {difference:.1e}")
        worst = max(worst, difference)
    return worst
