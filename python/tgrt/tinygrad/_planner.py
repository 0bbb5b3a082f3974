"""Folds a trace's constant work at export time, and packs its intermediates into an arena."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from tinygrad.helpers import round_up
from tinygrad.uop.ops import UOp

from .._arena import lifetimes, place
from ._calls import ALIGNMENT, Call, needed_for, run, used_by, written_by
from ._trace import Trace


class Plan(NamedTuple):
    """The calls that each run makes, each intermediate's offset in the arena, and its size."""

    calls: list[Call]
    offsets: dict[UOp, int]
    arena_size: int


def plan(trace: Trace, state: set[UOp]) -> Plan:
    """Plans one function. Calls with constant results run now, and those results become weights."""
    ports = {port.root for port in (*trace.inputs.values(), *trace.outputs.values())}
    made = set(filter(trace.made, used_by(trace.calls))) - ports
    varying = _varying(trace.calls, state | ports)
    constant = [call for call in trace.calls if not call.written & varying]
    # A buffer computed from no inputs, such as zeros, is as cheap to recompute as to load.
    writers = Counter(root for call in constant for root in call.written)
    used = used_by(call for call in trace.calls if call.written & varying)
    varying |= {
        root
        for call in constant
        if len(call.roots) == 1
        for root in call.written & used
        if writers[root] == 1 and root in made
    }
    run(needed_for(constant, used - varying))
    calls = [call for call in trace.calls if call.written & varying]
    return Plan(calls, *_pack(calls, made - (written_by(constant) - varying)))


def _varying(calls: list[Call], known: set[UOp]) -> set[UOp]:
    """Returns the buffers that are not constant.

    These are `known`, any buffer computed from one of them or from a variable, and any buffer that
    is overwritten after a non-constant call has used it.
    """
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
    """Returns arena offsets that keep simultaneously live buffers apart, and the arena's size."""
    spans = lifetimes([r.root for r in call.regions if r.root in roots] for call in calls)
    sizes = {root: round_up(root.nbytes(), ALIGNMENT) for root in spans}
    return place(dict(sorted(sizes.items(), key=lambda item: -item[1])), spans)
