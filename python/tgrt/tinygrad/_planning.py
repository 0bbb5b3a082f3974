"""Decides which of a trace's work is done once, at export, and where its intermediates go."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from tinygrad.helpers import round_up
from tinygrad.uop.ops import UOp

from ._calls import ALIGNMENT, Call, leading_to, run, used_by, written_by
from ._tracing import Trace


class Plan(NamedTuple):
    """The calls of every run, the arena's offset for each intermediate, and its size."""

    calls: list[Call]
    offsets: dict[UOp, int]
    arena_size: int


def plan(trace: Trace, state: set[UOp]) -> Plan:
    """Runs the calls whose results never change, which makes weights of those results."""
    ports = {port.root for port in (*trace.inputs.values(), *trace.outputs.values())}
    made = set(filter(trace.made, used_by(trace.calls))) - ports
    varying = _varying(trace.calls, state | ports)
    constant = [call for call in trace.calls if not call.written & varying]
    # What is made of nothing, such as zeros, is as quick to make again as to read from the file.
    writers = Counter(root for call in constant for root in call.written)
    used = used_by(call for call in trace.calls if call.written & varying)
    varying |= {
        r
        for c in constant
        if len(c.roots) == 1
        for r in c.written & used
        if writers[r] == 1 and r in made
    }
    run(leading_to(constant, used - varying))
    calls = [call for call in trace.calls if call.written & varying]
    return Plan(calls, *_pack(calls, made - (written_by(constant) - varying)))


def _varying(calls: list[Call], known: set[UOp]) -> set[UOp]:
    """The buffers that have no one value: those that follow from `known`, or change in mid-use."""
    while True:
        varying, in_use = set(known), set[UOp]()
        for call in calls:
            if call.variables or call.roots & varying or call.written & in_use:
                varying |= call.written
                in_use |= call.roots
        if varying == known:
            return varying
        known = varying


def _pack(calls: list[Call], roots: set[UOp]) -> tuple[dict[UOp, int], int]:
    """Offsets for `roots` at which no two overlap while both are in use, and the bytes in all."""
    lives: dict[UOp, list[int]] = {}
    for time, call in enumerate(calls):
        for region in call.regions:
            if region.root in roots:
                lives.setdefault(region.root, [time, time])[1] = time
    sizes = {root: round_up(root.nbytes(), ALIGNMENT) for root in lives}
    offsets: dict[UOp, int] = {}
    placed: list[tuple[int, int, int, int]] = []
    for root in sorted(lives, key=lambda root: -sizes[root]):
        (born, dies), offset = lives[root], 0
        for start, end, _, _ in sorted(p for p in placed if p[2] <= dies and born <= p[3]):
            if offset + sizes[root] <= start:
                break
            offset = max(offset, end)
        offsets[root] = offset
        placed.append((offset, offset + sizes[root], born, dies))
    return offsets, max((end for _, end, _, _ in placed), default=0)
